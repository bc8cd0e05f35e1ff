# SPIN models of the protocols that run without a mutex.
find_program(SPIN spin)
if(NOT SPIN)
  message(STATUS "Skipping the protocol models: they need spin")
  return()
endif()

foreach(model mailbox sleep handover)
  add_test(NAME model-${model}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${CMAKE_CURRENT_SOURCE_DIR}/${model}.pml)
  set_tests_properties(model-${model} PROPERTIES LABELS slow)
endforeach()
