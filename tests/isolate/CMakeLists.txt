if(BELAY_SANITIZE)
  set(is_sanitized 1)
else()
  set(is_sanitized 0)
endif()
foreach(suite faults calls storm hygiene alike)
  belay_test(isolate-${suite} test_${suite}.c rig.c)
  target_compile_definitions(test-isolate-${suite} PRIVATE IS_SANITIZED=${is_sanitized})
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

if(BELAY_FUZZ)
  belay_fuzzer(ring fuzz_ring.c)
endif()
