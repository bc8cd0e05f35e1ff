# belay_suite(NAME): the test NAME, from this folder's sources and those of tests/support.
function(belay_suite name)
  file(GLOB sources CONFIGURE_DEPENDS *.c ../support/*.c)
  belay_test(${name} ${sources})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  if(BELAY_SANITIZE OR CMAKE_CROSSCOMPILING)
    target_compile_definitions(test-${name} PRIVATE SLOWDOWN=10)
  endif()
endfunction()
