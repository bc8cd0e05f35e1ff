belay_test(stress stress.c flood.c idle.c migration.c restarts.c storm.c
  ../support/gauge.c ../support/suite.c)
if(BELAY_SANITIZE OR CMAKE_CROSSCOMPILING)
  target_compile_definitions(test-stress PRIVATE SLOWDOWN=10)
endif()
