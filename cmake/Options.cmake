# What a build can be asked for. Inside another project, the defaults give the core and nothing
# else, and no setting of the parent is touched.

string(COMPARE EQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" BELAY_TOP_LEVEL)

if(BELAY_TOP_LEVEL)
  set(default_libraries testkit monitor nats net store)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
else()
  set(default_libraries "")
endif()

set(BELAY_LIBRARIES "${default_libraries}" CACHE STRING "Optional libraries: testkit;monitor;nats;net;store")
set(BELAY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
option(BELAY_LOGS "Build belay-logs" ${BELAY_TOP_LEVEL})
option(BELAY_TESTS "Build the tests, examples and benchmarks" ${BELAY_TOP_LEVEL})
option(BELAY_FUZZ "Build the libFuzzer targets; needs clang" OFF)
option(BELAY_WERROR "Treat warnings as errors" OFF)
option(BELAY_INSTALL "Generate install rules" ${BELAY_TOP_LEVEL})

if(BELAY_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID MATCHES Clang)
    message(FATAL_ERROR "BELAY_FUZZ needs clang: configure a new folder with CC=clang")
  endif()
  if(NOT BELAY_SANITIZE)
    set(BELAY_SANITIZE address,undefined)
  endif()
endif()
