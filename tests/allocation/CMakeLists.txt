# Fails each allocation in turn in the examples and in conformance cases; see sweep.h. Only under
# AddressSanitizer is each small block an allocation of its own.
set(BELAY_SWEEP_RUNS 40 CACHE STRING "The most runs of each allocation test; 0 for all")
if(BELAY_SANITIZE MATCHES thread)
  return() # The property test starves threads there.
endif()

add_library(sweep OBJECT client.c heap.c ledger.c sweep.c)
belay_target(sweep)
target_link_libraries(sweep PUBLIC Belay::belay)

# sweep_program(NAME SOURCE... [WRAP FUNCTION...] [LINK LIBRARY...]): allocation-NAME.
function(sweep_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "WRAP;LINK")
  belay_program(allocation-${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(allocation-${name} PRIVATE sweep ${arg_LINK})
  foreach(function main malloc calloc realloc strdup free belay_send belay_reply belay_post
      belay_request belay_ask belay_spawn_sized belay_become belay_stash belay_receive
      belay_system_create_sized belay_system_destroy belay_isolation_start ${arg_WRAP})
    target_link_options(allocation-${name} PRIVATE LINKER:--wrap=${function})
  endforeach()
endfunction()

# sweep_example(NAME [SHRINK TEXT REPLACEMENT...] ...): the same for an example, with smaller sizes.
function(sweep_example name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SHRINK;WRAP;LINK")
  set(original ${PROJECT_SOURCE_DIR}/examples/${name}.c)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  file(READ ${original} text)
  while(arg_SHRINK)
    list(POP_FRONT arg_SHRINK large small)
    if(NOT text MATCHES "${large}")
      message(WARNING "${original} no longer has \"${large}\"")
    endif()
    string(REPLACE "${large}" "${small}" text "${text}")
  endwhile()
  set(copy ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  file(WRITE ${copy}.new "${text}")
  configure_file(${copy}.new ${copy} COPYONLY)
  sweep_program(${name} ${copy} ${arg_UNPARSED_ARGUMENTS} WRAP ${arg_WRAP} LINK ${arg_LINK})
  target_include_directories(allocation-${name} PRIVATE ${PROJECT_SOURCE_DIR}/examples)
endfunction()

function(sweep_test name)
  add_test(NAME allocation-${name} COMMAND ${ARGN})
  set_tests_properties(allocation-${name} PROPERTIES TIMEOUT 1200)
endfunction()

set(runs ${BELAY_SWEEP_RUNS})
math(EXPR few_runs "(${runs} + 4) / 5") # for those that start processes

sweep_example(counter)
foreach(mode restart resume transactional)
  sweep_test(counter-${mode} allocation-counter ${runs} ${mode})
endforeach()

sweep_example(bank SHRINK "TRANSFERS = 1000000" "TRANSFERS = 60")
sweep_test(bank allocation-bank ${runs})

sweep_example(cache SHRINK "tv_nsec = 20000000" "tv_nsec = 2000000")
sweep_test(cache allocation-cache ${runs})

if(TARGET Belay::net)
  sweep_example(chat stage_chat.c stage_net.c WRAP bind belay_net_listen_sized LINK Belay::net)
  sweep_test(chat allocation-chat ${runs} 1)

  sweep_program(net tour_net.c stage_net.c WRAP belay_net_listen_sized LINK Belay::net)
  sweep_test(net allocation-net ${runs} ${PROJECT_BINARY_DIR}/tests/net/certificates)
  set_tests_properties(allocation-net PROPERTIES FIXTURES_REQUIRED certificates)
endif()

sweep_example(crashes)
sweep_test(crashes allocation-crashes ${few_runs})

sweep_example(failover)
sweep_test(failover allocation-failover ${runs})

if(TARGET Belay::nats AND BELAY_NATS_SERVER)
  sweep_example(cluster stage_cluster.c SHRINK "JOBS = 1000, SPAN = 100000" "JOBS = 5, SPAN = 100"
    "pool_size = 6" "pool_size = 2" WRAP belay_nats_offer_sized LINK nats-rig)
  sweep_test(cluster allocation-cluster ${few_runs} host URL)
endif()

if(TARGET example-explore)
  sweep_example(explore LINK Belay::testkit)
  # Any seed will do; this one has a fault in it.
  sweep_test(explore allocation-explore ${runs} --seed 34376515595)
endif()

if(TARGET example-libuv)
  pkg_check_modules(LIBUV QUIET IMPORTED_TARGET libuv)
  sweep_example(libuv SHRINK "on_timer, 0, 10" "on_timer, 0, 1" LINK PkgConfig::LIBUV)
  sweep_test(libuv allocation-libuv ${runs})
endif()

if(TARGET example-monitor)
  sweep_example(monitor stage_monitor.c SHRINK "SHOPPERS = 2000" "SHOPPERS = 5"
    WRAP belay_monitor_start_sized belay_monitor_stop LINK Belay::monitor)
  sweep_test(monitor allocation-monitor ${runs} 127.0.0.1:0)
endif()

sweep_program(replay ../conformance/main.c LINK conformance)
set(cases ${CMAKE_CURRENT_SOURCE_DIR}/cases.sh $<TARGET_FILE:allocation-replay>)
sweep_test(cases ${cases} ${runs} 30)
sweep_test(cases-isolated ${cases} ${few_runs} 90 --isolate)
# Its supervisor restarts a failing start without limit.
sweep_test(start-loop allocation-replay ${runs}
  ${PROJECT_SOURCE_DIR}/tests/conformance/cases/random-0040.scn --threads 3)
