belay_library(nats
  frame.c stream.c records.c settings.c broker.c channel.c sender.c receiver.c names.c
  node.c node_use.c placement.c guests.c relay.c ref_table.c bridge.c carrier.c
  REQUIRES libnats>=3.4 DESCRIPTION "Supervised actors on other nodes, over NATS")

# For the tests and the benchmarks.
if(BELAY_TOP_LEVEL)
  find_program(BELAY_NATS_SERVER nats-server PATHS /usr/sbin /usr/local/sbin)
endif()
