cmake_minimum_required(VERSION 3.16...3.25)

file(STRINGS include/belay.h version_line REGEX "^#define BELAY_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(Belay VERSION ${version} DESCRIPTION "Supervised actors for C" LANGUAGES C)

include(cmake/Options.cmake)
include(cmake/Targets.cmake)
include(cmake/Libraries.cmake)

add_subdirectory(db)
add_subdirectory(src)

if(BELAY_TOP_LEVEL AND BELAY_LOGS)
  add_subdirectory(apps/logs)
endif()

if(BELAY_TOP_LEVEL AND TARGET Belay::store)
  add_subdirectory(apps/store)
endif()

if(BELAY_TOP_LEVEL AND BELAY_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()

if(BELAY_INSTALL)
  include(cmake/Package.cmake)
endif()
