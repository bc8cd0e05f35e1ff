/* Checking a belay_net_options, and filling in its defaults. */
#include "net/stream.h"

#include "base/layout.h"

enum {
    FRAME_MAX_BYTES = 1 << 20,
    OUTPUT_MARK_BYTES = 1 << 20,
    OUTPUT_MAX_BYTES = 64 << 20,
    PREFIX_BYTES = 4,
    PIPELINE_MAX = 128,
    CONNECTIONS_MAX = 1 << 16,
    CONNECT_MS = 10 * 1000,
    IDLE_MS = 5 * 60 * 1000,
    STALL_MS = 60 * 1000,
};

static uint64_t or_default(uint64_t value, uint64_t standard)
{
    return value ? value : standard;
}

static const char *framing_fault(const belay_net_options *o)
{
    if ((unsigned)o->framing > BELAY_RAW)
        return "framing: is not a framing";
    if (o->frame_size && o->framing)
        return "frame_size: takes the place of framing, so give only one of them";
    if (o->frame_max_bytes > BELAY_SIZE_MAX)
        return "frame_max_bytes: is above BELAY_SIZE_MAX";
    if (o->prefix_bytes > BELAY__PREFIX_MAX)
        return "prefix_bytes: is above 8";
    if ((o->prefix_bytes || o->prefix_little_endian) && o->framing != BELAY_PREFIXED)
        return "framing: prefix_bytes and prefix_little_endian need BELAY_PREFIXED";
    return NULL;
}

static const char *role_fault(const belay_net_options *o, belay__stream_role role)
{
    if (o->stderr_frames && role != BELAY__SUBPROCESS)
        return "stderr_frames: is for a subprocess";
    if (o->connections_max && role != BELAY__ACCEPTED)
        return "connections_max: is for a listener";
    if (o->tls && role == BELAY__SUBPROCESS)
        return "tls: is not for a subprocess";
    if (o->tls_key && !o->tls_certificate)
        return "tls_key: needs tls_certificate";
    if (o->tls && role == BELAY__ACCEPTED && !o->tls_certificate)
        return "tls_certificate: a listener needs one for TLS";
    if ((o->tls_name || o->tls_unverified) && role == BELAY__ACCEPTED)
        return "tls_name and tls_unverified: are for a client";
    if (o->tls_name && !*o->tls_name)
        return "tls_name: is empty";
    return NULL;
}

void belay__stream_settings_for_udp(belay__stream_settings *settings)
{
    settings->datagrams = true;
    settings->framer = (belay__framer){.framing = BELAY_RAW, .max_bytes = BELAY__READ_BYTES};
}

belay_err belay__net_options_read(const belay_net_options *given, size_t given_size,
                                  belay__stream_role role, belay_net_options *o,
                                  belay__stream_settings *settings)
{
    *o = (belay_net_options){0};
    belay_err err =
        given ? belay__layout_read(o, sizeof *o, given, given_size, "options") : BELAY_OK;
    if (err)
        return err;
    o->tls |= o->tls_certificate || o->tls_key || o->tls_ca || o->tls_name || o->tls_unverified;
    const char *fault = framing_fault(o) ? framing_fault(o) : role_fault(o, role);
    if (fault)
        return belay__error(BELAY_EINVAL, "%s", fault);

    o->connections_max = (uint32_t)or_default(o->connections_max, CONNECTIONS_MAX);
    *settings = (belay__stream_settings){
        .framer = {.frame_size = o->frame_size,
                   .max_bytes = (uint32_t)or_default(o->frame_max_bytes, FRAME_MAX_BYTES),
                   .framing = o->frame_size ? BELAY__FRAMED_BY_USER : (uint8_t)o->framing,
                   .prefix_bytes = (uint8_t)or_default(o->prefix_bytes, PREFIX_BYTES),
                   .little_endian = o->prefix_little_endian},
        .output_mark_bytes = or_default(o->output_mark_bytes, OUTPUT_MARK_BYTES),
        .output_max_bytes = or_default(o->output_max_bytes, OUTPUT_MAX_BYTES),
        .connect_ns = belay__ms_to_ns(or_default(o->connect_ms, CONNECT_MS)),
        .idle_ns = belay__ms_to_ns(
            or_default(o->idle_ms, role == BELAY__ACCEPTED ? IDLE_MS : BELAY_FOREVER)),
        .stall_ns = belay__ms_to_ns(
            or_default(o->stall_ms, role == BELAY__SUBPROCESS ? BELAY_FOREVER : STALL_MS)),
        .deadline_ns = belay__ms_to_ns(or_default(o->deadline_ms, BELAY_FOREVER)),
        .pipeline_max = (uint32_t)or_default(o->pipeline_max, PIPELINE_MAX),
        .role = (uint8_t)role,
        .half_open = o->half_open,
    };
    return BELAY_OK;
}
