file(GLOB sources CONFIGURE_DEPENDS
  core/*.c os/*.c turn/*.c actor/*.c sched/*.c isolate/*.c system/*.c)
belay_library(belay ${sources} DESCRIPTION ${PROJECT_DESCRIPTION})

foreach(library ${BELAY_LIBRARIES})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${library}/CMakeLists.txt)
    add_subdirectory(${library})
  endif()
endforeach()
