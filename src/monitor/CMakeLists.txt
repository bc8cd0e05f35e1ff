set(page ${CMAKE_CURRENT_BINARY_DIR}/page.inc)
belay_library(monitor address.c json.c metrics.c monitor.c own_metrics.c routes.c ${page}
  REQUIRES libmicrohttpd json-c DESCRIPTION "Metrics and a live page for Belay's actors")
if(NOT TARGET belay-monitor)
  return()
endif()

add_custom_command(OUTPUT ${page} DEPENDS embed.cmake page.html page.css page.js
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${page} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
target_include_directories(belay-monitor PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(BELAY_INSTALL)
  install(FILES alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/belay)
endif()
