# How the project's own targets are compiled, and the functions that declare programs and tests.

find_package(Threads REQUIRED)
if(BELAY_TOP_LEVEL OR BELAY_LIBRARIES)
  find_package(PkgConfig)
endif()
if(BELAY_TOP_LEVEL)
  include(CheckLibraryExists)
  check_library_exists(cmocka _cmocka_run_group_tests "" BELAY_HAVE_CMOCKA)
  # Looks again next time, when it may have been installed.
  if(NOT BELAY_HAVE_CMOCKA)
    unset(BELAY_HAVE_CMOCKA CACHE)
  endif()
endif()

# Gives a target the project's language level, warnings and sanitizers.
function(belay_target name)
  set_target_properties(${name} PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion
    -Wformat=2 -Wundef -Wvla "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
    $<$<BOOL:${BELAY_WERROR}>:-Werror>)
  if(BELAY_SANITIZE)
    set(sanitize -fsanitize=${BELAY_SANITIZE} $<$<BOOL:${BELAY_FUZZ}>:-fsanitize=fuzzer-no-link>)
    target_compile_options(${name} PRIVATE -g -U_FORTIFY_SOURCE -fno-omit-frame-pointer
      ${sanitize} -fno-sanitize-recover=all)
    target_link_options(${name} PRIVATE ${sanitize})
  endif()
endfunction()

# belay_program(NAME SOURCE...): a program in bin/ on the public API.
function(belay_program name)
  add_executable(${name} ${ARGN})
  belay_target(${name})
  target_link_libraries(${name} PRIVATE Belay::belay)
endfunction()

# As belay_program(), for one that may include internal headers and those of the tests.
function(belay_internal_program name)
  belay_program(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
endfunction()

# belay_test(NAME SOURCE...): the cmocka program test-NAME, run as the test NAME.
function(belay_test name)
  belay_internal_program(test-${name} ${ARGN})
  target_link_libraries(test-${name} PRIVATE cmocka)
  add_test(NAME ${name} COMMAND test-${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
  if(NOT BELAY_HAVE_CMOCKA)
    set_target_properties(test-${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    set_tests_properties(${name} PROPERTIES DISABLED ON)
  endif()
endfunction()

# belay_fuzzer(NAME SOURCE... [SEEDS FOLDER...]): the libFuzzer program and five-second test
# fuzz-NAME. Call it only if BELAY_FUZZ is on. What it finds stays in the build folder.
function(belay_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" SEEDS)
  belay_internal_program(fuzz-${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  set(corpus ${CMAKE_CURRENT_BINARY_DIR}/corpus-${name})
  file(MAKE_DIRECTORY ${corpus})
  foreach(folder ${arg_SEEDS})
    get_filename_component(folder ${folder} ABSOLUTE)
    list(APPEND corpus ${folder})
  endforeach()
  add_test(NAME fuzz-${name} COMMAND fuzz-${name} -max_total_time=5 -verbosity=0 ${corpus})
  set_tests_properties(fuzz-${name} PROPERTIES LABELS fuzz TIMEOUT 120)
endfunction()
