# belay-db: the database code that belay-logs and the libraries share. It needs nothing of libbelay,
# its symbols are hidden, and it is not installed.
#
# A program links the target belay-db. An installed library cannot refer to it, so it calls
# belay_embed_db() for each of its forms. Both include the headers as "db/NAME.h".
if(PKG_CONFIG_FOUND)
  pkg_check_modules(BELAY_DB_NEEDS QUIET sqlite3 libpq)
endif()
if(NOT BELAY_DB_NEEDS_FOUND)
  return()
endif()

add_library(belay-db STATIC EXCLUDE_FROM_ALL address.c error.c postgres.c postgres_connect.c sqlite.c)
belay_target(belay-db)
set_target_properties(belay-db PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(belay-db PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(belay-db SYSTEM PUBLIC ${BELAY_DB_NEEDS_INCLUDE_DIRS})
target_link_libraries(belay-db PUBLIC ${BELAY_DB_NEEDS_LDFLAGS})

# belay_embed_db(TARGET...): puts the objects of belay-db into static or shared libraries.
function(belay_embed_db)
  foreach(target ${ARGN})
    add_dependencies(${target} belay-db)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:belay-db>)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
    target_include_directories(${target} SYSTEM PRIVATE ${BELAY_DB_NEEDS_INCLUDE_DIRS})
    target_link_libraries(${target} PRIVATE ${BELAY_DB_NEEDS_LDFLAGS})
  endforeach()
endfunction()
