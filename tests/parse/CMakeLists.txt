if(NOT TARGET logs-parse)
  return()
endif()

add_library(parse-rows STATIC rows.c)
belay_target(parse-rows)
target_link_libraries(parse-rows PUBLIC logs-parse)

belay_test(parse main.c formats.c layouts.c order.c programs.c records.c text.c times.c)
target_link_libraries(test-parse PRIVATE parse-rows)

add_executable(bench-parse bench.c)
belay_target(bench-parse)
target_link_libraries(bench-parse PRIVATE logs-parse)

if(BELAY_FUZZ)
  belay_fuzzer(parse fuzz_parse.c SEEDS seeds)
  belay_fuzzer(parse-json fuzz_json.c SEEDS seeds)
  target_link_libraries(fuzz-parse PRIVATE parse-rows)
  target_link_libraries(fuzz-parse-json PRIVATE parse-rows)
endif()
