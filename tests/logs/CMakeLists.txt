if(NOT TARGET belay-logs)
  return()
endif()

# The tool, with a parser and a decompressor that crash or hang when the input tells them to.
belay_program(test-logs-faulty faults.c)
target_link_libraries(test-logs-faulty PRIVATE logs-objects)
target_link_options(test-logs-faulty PRIVATE
  LINKER:--wrap=logs_parser_parse,--wrap=logs_parser_continues,--wrap=inflate)

# Random histories of a log against the code that decides identity. The test runs a share of them.
belay_program(test-logs-simulation
  simulation/history.c simulation/main.c simulation/shipper.c simulation/world.c)
target_link_libraries(test-logs-simulation PRIVATE logs-decisions)
target_link_options(test-logs-simulation PRIVATE LINKER:--wrap=belay_log)
add_test(NAME logs-simulation COMMAND test-logs-simulation)
set_tests_properties(logs-simulation PROPERTIES TIMEOUT 180)

# logs_script(NAME PROGRAM): runs NAME.sh, which exits with 77 if a tool that it needs is missing.
function(logs_script name program)
  add_test(NAME logs-${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh $<TARGET_FILE:${program}>)
  set_tests_properties(logs-${name} PROPERTIES TIMEOUT 180 SKIP_RETURN_CODE 77
    ENVIRONMENT "SANITIZED=${BELAY_SANITIZE}")
endfunction()

foreach(name text values sources content rotation identity sqlite postgres hosts tables upgrade manners chaos)
  logs_script(${name} belay-logs)
endforeach()
logs_script(isolation test-logs-faulty)
set_tests_properties(logs-chaos PROPERTIES LABELS slow)
