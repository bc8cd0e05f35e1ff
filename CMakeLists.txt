cmake_minimum_required(VERSION 3.16...3.25)

file(STRINGS include/belay.h version_line REGEX "^#define BELAY_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(Belay VERSION ${version} DESCRIPTION "Supervised actors for C" LANGUAGES C)

include(cmake/Options.cmake)
include(cmake/Targets.cmake)
include(cmake/Libraries.cmake)

add_subdirectory(src)

if(BELAY_TOP_LEVEL)
  enable_testing()
  foreach(part apps/logs examples bench tests)
    if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
      add_subdirectory(${part})
    endif()
  endforeach()
endif()

if(BELAY_INSTALL)
  include(cmake/Package.cmake)
endif()
