# The target belay-store is the library's, so the command's target has a longer name.
belay_program(belay-store-command main.c show.c nodes.c order.c)
set_target_properties(belay-store-command PROPERTIES OUTPUT_NAME belay-store)
target_include_directories(belay-store-command PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(belay-store-command PRIVATE belay-store belay-db)

if(BELAY_INSTALL)
  install(TARGETS belay-store-command)
  install(FILES belay-store.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
