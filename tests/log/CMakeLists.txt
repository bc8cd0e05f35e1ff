include(../support/suite.cmake)
belay_suite(log)
target_compile_definitions(test-log PRIVATE IS_EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING}>)
