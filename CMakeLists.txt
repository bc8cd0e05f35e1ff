cmake_minimum_required(VERSION 3.16)
project(Belay VERSION 0.1.0 LANGUAGES C)

include(cmake/Targets.cmake)

add_subdirectory(src)

enable_testing()
foreach(part apps/logs examples bench tests)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
