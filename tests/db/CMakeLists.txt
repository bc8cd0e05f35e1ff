if(NOT TARGET belay-db)
  return()
endif()

# What needs a PostgreSQL server is tested through belay-logs, in tests/logs.
belay_test(db test_db.c)
target_link_libraries(test-db PRIVATE belay-db)
