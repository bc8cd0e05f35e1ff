belay_internal_program(test-property actor.c fairness.c ledger.c main.c world.c)

add_test(NAME property COMMAND test-property --steps 400000)
add_test(NAME property-starved COMMAND test-property --steps 200000 --starve)
add_test(NAME property-threads COMMAND test-property --steps 20000 --threads 3)
add_test(NAME property-threads-starved COMMAND test-property --steps 10000 --threads 3 --starve)
set_tests_properties(property property-starved property-threads property-threads-starved
  PROPERTIES TIMEOUT 600)
belay_test(property-supervision supervision.c ../support/suite.c)
