belay_library(store
  bytes.c tuple.c format.c mail.c memtable.c overlay.c
  backend_memory.c backend_sqlite.c sqlite_tables.c backend_postgres.c postgres_schema.c
  directory.c crash.c address.c engine.c wake.c entity.c detach.c route.c
  change.c calls.c rows.c names.c waits.c receipt.c supervise.c step.c worker.c kind.c
  load.c scan.c command.c writer.c open.c router.c metrics.c
  shards.c channel.c leases.c leases_schema.c handover.c transit.c forward.c
  parking.c courier.c cluster.c
  REQUIRES sqlite3 libpq DESCRIPTION "Entities: actors that survive the death of their process")
if(TARGET belay-store)
  belay_embed_db(belay-store belay-store-so)
endif()
