belay_library(testkit audit.c names.c descriptors.c diff.c explore.c inject.c inspect.c kinds.c
  kit.c link.c message.c patterns.c placement.c probe.c
  text.c trace.c DESCRIPTION "Probes, fault injection and exploration for Belay's actors")
