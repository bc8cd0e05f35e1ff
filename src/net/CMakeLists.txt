belay_library(net
  address.c bind.c daemon.c dialer.c engine.c framer.c listener.c metrics.c options.c reader.c
  resolver.c simulation.c socket.c stream.c subprocess.c systemd.c tls_context.c tls_session.c
  writer.c
  REQUIRES openssl>=3.0 DESCRIPTION "Sockets, TLS, subprocesses and systemd for Belay's actors")
