if(NOT TARGET Belay::testkit)
  return()
endif()

belay_test(testkit-counter test_counter.c)
target_link_libraries(test-testkit-counter PRIVATE Belay::testkit)

belay_test(testkit main.c rig.c audit.c descriptors.c exploration.c injection.c inspection.c
  placement.c probes.c slowness.c)
target_link_libraries(test-testkit PRIVATE Belay::testkit)

add_test(NAME example-explore
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/explore.sh $<TARGET_FILE:example-explore>)
set_tests_properties(example-explore PROPERTIES TIMEOUT 120)
