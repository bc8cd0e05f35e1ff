# belay-logs, on the public API alone.
add_subdirectory(parse)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(LOGS_NEEDS QUIET IMPORTED_TARGET GLOBAL sqlite3 libpq zlib liblzma libzstd)
endif()
find_package(BZip2 QUIET)
if(NOT LOGS_NEEDS_FOUND OR NOT BZIP2_FOUND OR NOT TARGET logs-parse)
  message(STATUS "Skipping belay-logs: it needs SQLite, libpq, zlib, liblzma, libzstd, libbz2, "
    "json-c and PCRE2")
  return()
endif()

# The code that makes no system call and speaks no SQL, which the tests also run in a simulation.
add_library(logs-decisions STATIC base/bytes.c base/encoding.c base/map.c base/part.c
  identity/candidate.c identity/edit.c identity/fingerprint.c identity/home.c identity/identity.c
  identity/names.c identity/overlap.c store/alias.c store/plan.c)
belay_target(logs-decisions)
target_link_libraries(logs-decisions PUBLIC Belay::belay logs-parse)

# Objects, so that the tests can link the whole program with faults put in.
add_library(logs-objects OBJECT main.c metrics.c options.c pipeline.c report.c tree.c
  read/audit.c read/catalog.c read/classify.c read/codec.c read/content.c read/decompressor.c
  read/discovery.c read/identify.c read/read_queue.c read/reader.c read/scan.c read/scheduler.c
  read/watcher.c
  process/batcher.c process/doubts.c process/bisector.c process/processor.c process/records.c
  process/years.c
  store/checkpointer.c store/outbox_reader.c store/failover.c store/loader.c
  store/postgres.c store/schema.c store/sqlite.c store/store.c store/writer.c)
belay_target(logs-objects)
target_link_libraries(logs-objects PUBLIC logs-decisions belay-db PkgConfig::LOGS_NEEDS
  ${BZIP2_LIBRARIES})
target_include_directories(logs-objects SYSTEM PRIVATE ${BZIP2_INCLUDE_DIRS})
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
