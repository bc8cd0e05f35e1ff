# The scenario runner. Another test links it to replay cases with its own allocator.
add_library(conformance STATIC counter.c replay.c scenario.c trace.c)
belay_target(conformance)
target_include_directories(conformance PUBLIC .)
target_compile_definitions(conformance INTERFACE CASES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/cases")
target_link_libraries(conformance PUBLIC Belay::belay)

belay_program(belay-replay main.c)
target_link_libraries(belay-replay PRIVATE conformance)
add_test(NAME conformance-cli
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_cli.sh $<TARGET_FILE:belay-replay>)

belay_test(conformance test_cases.c)
target_link_libraries(test-conformance PRIVATE conformance)
target_compile_definitions(test-conformance PRIVATE EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING}>)
if(BELAY_SANITIZE OR CMAKE_CROSSCOMPILING)
  target_compile_definitions(test-conformance PRIVATE SEEDS=6 THREADS_MAX=2 ISOLATED_STRIDE=16)
else()
  target_compile_definitions(test-conformance PRIVATE SEEDS=100 THREADS_MAX=4 ISOLATED_STRIDE=1)
endif()
