# Each folder declares its own tests. The conformance replayer needs no cmocka, so it is always built.
if(BELAY_HAVE_CMOCKA)
  set(pattern *)
else()
  message(STATUS "Skipping all tests but conformance: they need cmocka")
  set(pattern conformance)
endif()

file(GLOB suites CONFIGURE_DEPENDS ${pattern}/CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
