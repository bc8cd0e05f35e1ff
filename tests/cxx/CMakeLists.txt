include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  unset(CMAKE_CXX_COMPILER CACHE) # Looks again next time.
  message(STATUS "Skipping the C++ tests: they need a C++ compiler")
  return()
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)

belay_test(cxx exceptions.cpp)
target_compile_options(test-cxx PRIVATE -pedantic-errors)

belay_program(test-cxx-counter counter.cpp)
add_test(NAME cxx-counter COMMAND test-cxx-counter)
set_tests_properties(cxx-counter PROPERTIES PASS_REGULAR_EXPRESSION "threshold reached.*\n0\n$")
