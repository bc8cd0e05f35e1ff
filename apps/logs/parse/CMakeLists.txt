# logs-parse: log text into rows. It needs nothing of libbelay.
if(PKG_CONFIG_FOUND)
  pkg_check_modules(LOGS_PARSE_NEEDS QUIET IMPORTED_TARGET GLOBAL json-c libpcre2-8)
endif()
if(NOT LOGS_PARSE_NEEDS_FOUND)
  message(STATUS "Skipping the log parsers: they need json-c and PCRE2")
  return()
endif()

add_library(logs-parse STATIC ../base/byte_array.c access.c audit.c clock.c container.c entry.c
  format_table.c json.c keys.c layout.c level.c logfmt.c order.c parse.c pattern.c repeats.c
  server_error.c syslog.c text.c time_format.c timestamp.c trace.c zone.c)
belay_target(logs-parse)
target_include_directories(logs-parse PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(logs-parse PUBLIC PkgConfig::LOGS_PARSE_NEEDS)
