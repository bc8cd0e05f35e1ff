belay_program(belay-bench main.c harness.c)

# bench_family(FILE [TEST WORKLOAD...] [LINK LIBRARY...]): adds a file of workloads (see harness.h),
# and a test that runs those named at a tiny scale.
function(bench_family file)
  cmake_parse_arguments(PARSE_ARGV 1 family "" "" "TEST;LINK")
  target_sources(belay-bench PRIVATE ${file})
  target_link_libraries(belay-bench PRIVATE ${family_LINK})
  get_filename_component(name ${file} NAME_WE)
  if(family_TEST)
    add_test(NAME bench-${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_workloads.sh
      $<TARGET_FILE:belay-bench> ${family_TEST})
    set_tests_properties(bench-${name} PROPERTIES TIMEOUT 120)
  endif()
endfunction()

add_test(NAME bench-compare COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_compare.sh)

bench_family(rings.c TEST pingpong ring pairs txn-pingpong quiet million)
bench_family(streams.c TEST counting fanin outside pool backpressure)
bench_family(spawning.c TEST skynet idle)
bench_family(failures.c TEST restart allforone resume restart-parent)
bench_family(requests.c TEST ask latency)
bench_family(payloads.c TEST payload)
bench_family(cpu.c TEST cpu)
bench_family(timers.c TEST timers)

# savina/run builds this itself; the target gives it a compile command for the linter.
add_executable(belay-savina EXCLUDE_FROM_ALL savina/savina.c)
target_link_libraries(belay-savina PRIVATE Belay::belay Threads::Threads)

# The message workloads on the shared library; built only on request.
add_executable(belay-bench-shared EXCLUDE_FROM_ALL main.c harness.c rings.c streams.c)
belay_target(belay-bench-shared)
target_link_libraries(belay-bench-shared PRIVATE Belay::belay-so Threads::Threads)

bench_family(isolated.c TEST isolated-counting isolated-ask isolated-blocking isolated-crash)
add_executable(bench-segfault segfault.c) # without sanitizers, which would catch the fault
belay_program(bench-isolated main.c harness.c isolated.c)
target_link_options(bench-isolated PRIVATE LINKER:-z,now) # as docs/placement.md advises
add_dependencies(belay-bench bench-isolated)
add_dependencies(bench-isolated bench-segfault)
set(segfault BENCH_SEGFAULT="$<TARGET_FILE:bench-segfault>")
target_compile_definitions(bench-isolated PRIVATE ${segfault})
target_compile_definitions(belay-bench PRIVATE ${segfault} BENCH_ALONE="$<TARGET_FILE:bench-isolated>")

if(TARGET Belay::monitor)
  bench_family(scraping.c TEST scrape monitor-million LINK Belay::monitor)
endif()

if(TARGET Belay::nats AND BELAY_NATS_SERVER)
  bench_family(remote.c TEST remote-ask remote-counting LINK Belay::nats)
  target_sources(belay-bench PRIVATE ../tests/nats/servers.c)
  target_include_directories(belay-bench SYSTEM PRIVATE ${belay_nats_needs_INCLUDE_DIRS})
  set_source_files_properties(remote.c ../tests/nats/servers.c PROPERTIES COMPILE_DEFINITIONS
    "NATS_SERVER=\"${BELAY_NATS_SERVER}\";REMOTE_ERLANG=\"${CMAKE_CURRENT_SOURCE_DIR}/peers/distribution/run\"")
endif()

if(TARGET Belay::testkit)
  bench_family(exploring.c TEST explore LINK Belay::testkit)
endif()

if(TARGET Belay::store)
  bench_family(durable.c TEST durable-sqlite durable-many LINK Belay::store belay-db)
  target_sources(belay-bench PRIVATE durable_plain.c)
  set_source_files_properties(durable_plain.c PROPERTIES COMPILE_DEFINITIONS
    "DURABLE_SERVER=\"${CMAKE_CURRENT_SOURCE_DIR}/durable-server\"")
  if(TARGET Belay::nats AND BELAY_NATS_SERVER)
    bench_family(durable_cluster.c)
  endif()
endif()
