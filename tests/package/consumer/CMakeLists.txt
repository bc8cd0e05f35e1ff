# A user's project. It takes Belay from the git repository at BELAY_URL, or else an installed one.
cmake_minimum_required(VERSION 3.16)
project(Consumer C)
enable_testing()

if(BELAY_URL)
  include(FetchContent)
  FetchContent_Declare(belay GIT_REPOSITORY ${BELAY_URL} GIT_TAG main)
  FetchContent_MakeAvailable(belay)
else()
  find_package(Belay 0.2 REQUIRED)
  add_executable(counter-static counter.c)
  target_link_libraries(counter-static PRIVATE Belay::belay-static)
endif()

add_executable(counter counter.c)
target_link_libraries(counter PRIVATE Belay::belay)
