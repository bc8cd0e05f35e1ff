if(NOT TARGET Belay::net OR NOT TARGET Belay::testkit)
  return()
endif()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(certificates ${CMAKE_CURRENT_BINARY_DIR}/certificates)
file(MAKE_DIRECTORY ${certificates})
add_test(NAME net-certificates COMMAND ${here}/certificates.sh ${certificates})
set_tests_properties(net-certificates PROPERTIES FIXTURES_SETUP certificates)

belay_test(net rig.c test_daemon.c test_exploration.c test_frames.c test_output.c test_sockets.c
  test_subprocess.c test_tls.c ../support/gauge.c ../support/suite.c)
target_link_libraries(test-net PRIVATE Belay::net Belay::testkit)
target_link_options(test-net PRIVATE LINKER:--wrap=send,--wrap=sendmsg)
target_compile_definitions(test-net PRIVATE CERTIFICATES="${certificates}")

foreach(example echo kv service)
  add_test(NAME example-${example}
    COMMAND ${here}/${example}.sh $<TARGET_FILE:example-${example}> ${certificates})
endforeach()
set_tests_properties(net example-echo example-kv example-service PROPERTIES
  FIXTURES_REQUIRED certificates TIMEOUT 300)

if(BELAY_FUZZ)
  belay_fuzzer(net-framer fuzz_framer.c ${PROJECT_SOURCE_DIR}/examples/kv/protocol.c SEEDS seeds)
  target_link_libraries(fuzz-net-framer PRIVATE Belay::net)
endif()
