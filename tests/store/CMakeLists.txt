if(NOT TARGET Belay::store OR NOT TARGET Belay::testkit)
  return()
endif()

include(../support/suite.cmake)
belay_suite(store)
target_link_libraries(test-store PRIVATE Belay::store Belay::testkit belay-db)

# The ledger, on a SQLite whose files get only what was synced.
belay_program(test-ledger-power-cut ${PROJECT_SOURCE_DIR}/examples/ledger.c programs/power_cut.c)
target_link_libraries(test-ledger-power-cut PRIVATE Belay::store belay-db)

belay_program(test-crasher programs/crasher.c)
target_link_libraries(test-crasher PRIVATE Belay::store)

# store_script(NAME SCRIPT ARGUMENT...): a script finds the programs in $BIN, and exits with 77 if a
# tool that it needs is missing.
function(store_script name script)
  add_test(NAME store-${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${ARGN})
  set_tests_properties(store-${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77
    ENVIRONMENT "BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endfunction()

store_script(crashes crashes)
store_script(pooler pooler)
store_script(power-cut kills power-cut)
foreach(database sqlite postgres)
  store_script(kills-${database} kills ${database})
  store_script(command-${database} command ${database})
  if(TARGET example-kv)
    store_script(kv-${database} kv ${database})
  endif()
endforeach()

if(TARGET Belay::nats AND TARGET Belay::monitor)
  belay_program(test-store-node programs/node.c)
  target_link_libraries(test-store-node PRIVATE Belay::store Belay::nats Belay::monitor)
  foreach(scenario handover failover poison alone flood parked unaware monitored)
    store_script(cluster-${scenario} cluster ${scenario})
  endforeach()
  store_script(cluster-faults cluster faults 0 1)
  store_script(cluster-unfenced cluster faults 12 1 unfenced)
  if(TARGET example-kv)
    store_script(cluster-example ../../examples/kv/cluster ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  endif()
endif()
