# Uses this build as its users would, from outside the checkout. They would have no sanitizers.
if(BELAY_SANITIZE OR NOT BELAY_INSTALL)
  return()
endif()

set(checks symbols pkg-config find-package fetch-content optional growth memory-tools)
if(TARGET belay-logs)
  list(APPEND checks deb)
endif()
foreach(check ${checks})
  add_test(NAME package-${check}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${check}.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(package-${check} PROPERTIES LABELS package TIMEOUT 300 SKIP_RETURN_CODE 77
    ENVIRONMENT CC=${CMAKE_C_COMPILER})
endforeach()
