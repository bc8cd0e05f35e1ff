# belay-logs, on the public API alone.
add_subdirectory(parse)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(LOGS_NEEDS QUIET IMPORTED_TARGET GLOBAL sqlite3 libpq zlib)
endif()
if(NOT LOGS_NEEDS_FOUND OR NOT TARGET logs-parse)
  message(STATUS "Skipping belay-logs: it needs SQLite, libpq, zlib, json-c and PCRE2")
  return()
endif()

# Objects, so that the tests can link the whole program with faults put in.
add_library(logs-objects OBJECT main.c metrics.c options.c pipeline.c report.c tree.c
  base/bytes.c base/encoding.c base/map.c base/part.c
  read/catalog.c read/content.c read/identify.c read/decompressor.c read/scheduler.c read/names.c
  read/reader.c read/read_queue.c read/scan.c read/discovery.c read/watcher.c
  process/batcher.c process/doubts.c process/bisector.c process/processor.c process/records.c
  process/years.c
  store/checkpointer.c store/courier.c store/failover.c store/ledger.c store/plan.c
  store/postgres.c store/schema.c store/sqlite.c store/store.c store/writer.c)
belay_target(logs-objects)
target_link_libraries(logs-objects PUBLIC Belay::belay belay-db logs-parse PkgConfig::LOGS_NEEDS)
if(TARGET Belay::monitor)
  target_compile_definitions(logs-objects PRIVATE LOGS_MONITOR)
  target_link_libraries(logs-objects PUBLIC Belay::monitor)
endif()

belay_program(belay-logs)
target_link_libraries(belay-logs PRIVATE logs-objects)

if(BELAY_INSTALL)
  install(TARGETS belay-logs)
  install(FILES belay-logs.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES belay-logs.service DESTINATION lib/systemd/system)
endif()
