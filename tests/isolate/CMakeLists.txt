if(BELAY_SANITIZE)
  set(is_sanitized 1)
else()
  set(is_sanitized 0)
endif()
foreach(suite faults calls storm hygiene alike)
  belay_test(isolate-${suite} test_${suite}.c rig.c)
  target_compile_definitions(test-isolate-${suite} PRIVATE IS_SANITIZED=${is_sanitized}
    IS_EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING}>)
endforeach()

add_library(isolate-plugin MODULE plugin.c)
belay_target(isolate-plugin)
target_include_directories(isolate-plugin PRIVATE ${PROJECT_SOURCE_DIR}/include)
add_dependencies(test-isolate-hygiene isolate-plugin)
target_compile_definitions(test-isolate-hygiene PRIVATE PLUGIN="$<TARGET_FILE:isolate-plugin>")
target_link_libraries(test-isolate-hygiene PRIVATE ${CMAKE_DL_LIBS})

add_test(NAME example-crashes COMMAND example-crashes)
set_tests_properties(example-crashes PROPERTIES TIMEOUT 120
  PASS_REGULAR_EXPRESSION "survived 11 of 11\n")

# A child that had inherited the breakpoint would die of it.
find_program(BELAY_GDB gdb)
if(BELAY_GDB AND NOT BELAY_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME isolate-debugger COMMAND ${BELAY_GDB} -nx -q -batch -ex "break main" -ex run
    -ex "break belay__guest_run" -ex continue $<TARGET_FILE:example-crashes>)
  set_tests_properties(isolate-debugger PROPERTIES TIMEOUT 120 ENVIRONMENT DEBUGINFOD_URLS=
    PASS_REGULAR_EXPRESSION "survived 11 of 11\n.*exited normally"
    SKIP_REGULAR_EXPRESSION "Could not trace")
endif()

if(BELAY_FUZZ)
  belay_fuzzer(ring fuzz_ring.c)
endif()
