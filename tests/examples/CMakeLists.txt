# example_test(NAME EXAMPLE [ARGS WORD...] PRINTS LINE...): see expect.sh.
function(example_test name example)
  cmake_parse_arguments(PARSE_ARGV 2 test "" "" "ARGS;PRINTS")
  if(TARGET example-${example})
    add_test(NAME example-${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/expect.sh ${test_PRINTS} --
      $<TARGET_FILE:example-${example}> ${test_ARGS})
    set_tests_properties(example-${name} PROPERTIES TIMEOUT 120)
  endif()
endfunction()

example_test(counter-restart counter ARGS restart PRINTS 0)
example_test(counter-resume counter ARGS resume PRINTS 4)
example_test(counter-transactional counter ARGS transactional PRINTS 3)
example_test(bank bank PRINTS "total held")
example_test(bank-plain bank ARGS --plain PRINTS "total drifted")
example_test(cache cache PRINTS "version 1")
example_test(failover failover PRINTS "standby stored a=1" "standby stored c=3"
  "set aside b: the row has no value" "2 of 3 stored")
example_test(libuv libuv PRINTS "600851475143: smallest factor 71" "4294967297: smallest factor 641"
  "0: an actor failed (0 has no smallest factor)" "4 answered, 1 failed")

if(NOT TARGET example-chat)
  return()
endif()
belay_test(chat test_chat.c chat_server.c)
string(LENGTH "${BELAY_SANITIZE}" sanitized)
target_compile_definitions(test-chat PRIVATE CHAT_PROGRAM="$<TARGET_FILE:example-chat>"
  SANITIZED=$<BOOL:${sanitized}>)
add_dependencies(test-chat example-chat)
