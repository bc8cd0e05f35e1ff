if(NOT TARGET Belay::monitor OR NOT TARGET Belay::net OR NOT TARGET Belay::store)
  return()
endif()

belay_program(belay-soak main.c clients.c crew.c footprint.c ledger.c scrape.c service.c
  ../support/gauge.c)
target_include_directories(belay-soak PRIVATE ..)
target_link_libraries(belay-soak PRIVATE Belay::monitor Belay::net Belay::store)
if(BELAY_SANITIZE)
  target_compile_definitions(belay-soak PRIVATE SANITIZED)
endif()

add_test(NAME soak COMMAND belay-soak 3)
set_tests_properties(soak PROPERTIES TIMEOUT 120)
