# How the project's own targets are compiled, and the functions that declare them.

set(BELAY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
option(BELAY_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
find_package(PkgConfig)

# Gives a target the project's language level, warnings and sanitizers.
function(belay_target name)
  set_target_properties(${name} PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion
    -Wformat=2 -Wundef -Wvla $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes -Wmissing-prototypes>
    $<$<BOOL:${BELAY_WERROR}>:-Werror>)
  if(BELAY_SANITIZE)
    target_compile_options(${name} PRIVATE -g -U_FORTIFY_SOURCE -fno-omit-frame-pointer
      -fsanitize=${BELAY_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${name} PRIVATE -fsanitize=${BELAY_SANITIZE})
  endif()
endfunction()

# belay_program(NAME SOURCE...): a program in bin/ on the public API.
function(belay_program name)
  add_executable(${name} ${ARGN})
  belay_target(${name})
  target_link_libraries(${name} PRIVATE Belay::belay)
endfunction()

# belay_test(NAME SOURCE...): the cmocka program test-NAME, which may include internal headers.
function(belay_test name)
  belay_program(test-${name} ${ARGN})
  target_include_directories(test-${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test-${name} PRIVATE cmocka)
  add_test(NAME ${name} COMMAND test-${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endfunction()
