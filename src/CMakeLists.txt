# The core's folders, each of which uses only those before it.
set(layers base os/linux rules memory turn cell worker observe mailbox supervise actor sched remote process
  inspect system)
list(TRANSFORM layers APPEND /*.c OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
belay_library(belay ${sources} DESCRIPTION ${PROJECT_DESCRIPTION})

# A symbol that is bound lazily would be looked up again in every child process.
target_compile_options(belay PRIVATE -fno-plt)


foreach(library ${BELAY_LIBRARIES})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${library}/CMakeLists.txt)
    add_subdirectory(${library})
  endif()
endforeach()
