# The core's folders, each of which uses only those before it.
set(layers base os/linux rules memory turn cell observe mailbox supervise actor sched remote process
  inspect system)
list(TRANSFORM layers APPEND /*.c OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
belay_library(belay ${sources} DESCRIPTION ${PROJECT_DESCRIPTION})

# A symbol that is bound lazily would be looked up again in every child process.
target_compile_options(belay PRIVATE -fno-plt)

# The hot paths read fields that were written a moment before. Vector moves over such fields, and
# `rep` prefixes for short copies, stall for longer than the work takes.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  target_compile_options(belay PRIVATE -fno-tree-slp-vectorize --param=logical-op-non-short-circuit=0)
  include(CheckCCompilerFlag)
  check_c_compiler_flag(-mstringop-strategy=libcall BELAY_HAS_STRINGOP_STRATEGY)
  if(BELAY_HAS_STRINGOP_STRATEGY)
    target_compile_options(belay PRIVATE -mstringop-strategy=libcall)
  endif()
endif()

foreach(library ${BELAY_LIBRARIES})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${library}/CMakeLists.txt)
    add_subdirectory(${library})
  endif()
endforeach()
