if(NOT TARGET Belay::nats)
  return()
endif()

belay_test(nats-stream test_stream.c)
target_link_libraries(test-nats-stream PRIVATE Belay::nats)
set_tests_properties(nats-stream PROPERTIES LABELS nats)

if(BELAY_FUZZ)
  belay_fuzzer(nats-frame fuzz_frame.c)
  target_link_libraries(fuzz-nats-frame PRIVATE Belay::nats)
endif()

if(NOT BELAY_NATS_SERVER)
  message(STATUS "Skipping the tests of several nodes: they need nats-server")
  return()
endif()

belay_program(nats-worker worker.c subject.c)
target_link_libraries(nats-worker PRIVATE Belay::nats)

add_library(nats-rig STATIC rig.c servers.c subject.c)
belay_target(nats-rig)
target_link_libraries(nats-rig PUBLIC Belay::nats)
target_compile_definitions(nats-rig PRIVATE NATS_SERVER="${BELAY_NATS_SERVER}"
  NATS_WORKER="$<TARGET_FILE:nats-worker>")
add_dependencies(nats-rig nats-worker)

foreach(suite connection placement named faults memory)
  belay_test(nats-${suite} test_${suite}.c)
  target_link_libraries(test-nats-${suite} PRIVATE nats-rig)
  set_tests_properties(nats-${suite} PROPERTIES LABELS nats)
endforeach()
target_include_directories(test-nats-connection SYSTEM PRIVATE ${belay_nats_needs_INCLUDE_DIRS})

add_test(NAME example-cluster
  COMMAND ${PROJECT_SOURCE_DIR}/examples/cluster.sh $<TARGET_FILE:example-cluster>)
set_tests_properties(example-cluster PROPERTIES LABELS nats TIMEOUT 120
  ENVIRONMENT NATS_SERVER=${BELAY_NATS_SERVER}
  PASS_REGULAR_EXPRESSION "killed worker.*node.lost.*finished: 5761455 primes below 100000000")
