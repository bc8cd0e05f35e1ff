belay_library(testkit audit.c descriptors.c diff.c explore.c finding.c inject.c inspect.c
  interceptor.c kinds.c kit.c link.c message.c names.c patterns.c placement.c probe.c settle.c
  text.c trace.c
  DESCRIPTION "Probes, fault injection and exploration for Belay's actors")
