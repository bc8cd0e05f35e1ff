/* Putting the contents of a message into words, for findings and the trace. */
#include "testkit/kit.h"

#include <inttypes.h>

static bool is_text(const unsigned char *bytes, size_t size)
{
    size_t printable = 0;
    while (printable < size && bytes[printable] >= ' ' && bytes[printable] < 0x7f)
        printable++;
    return printable && printable + 1 >= size && (printable == size || !bytes[printable]);
}

void belay__print_data(belay__text *out, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    size = bytes ? size : 0;
    size_t shown = size < BELAY__BYTES_SHOWN ? size : BELAY__BYTES_SHOWN;
    belay__text_print(out, " with %zu bytes%s", size, size ? ":" : "");
    for (size_t i = 0; i < shown; i++)
        belay__text_print(out, " %02x", bytes[i]);
    if (shown < size)
        belay__text_print(out, " ...");

    int32_t narrow;
    int64_t wide;
    if (is_text(bytes, shown))
        belay__text_print(out, " (\"%.*s\")", (int)shown, (const char *)bytes);
    else if (size == sizeof narrow)
        belay__text_print(out, " (%" PRId32 ")", *(int32_t *)memcpy(&narrow, bytes, size));
    else if (size == sizeof wide)
        belay__text_print(out, " (%" PRId64 ")", *(int64_t *)memcpy(&wide, bytes, size));
}

const belay_failure *belay__cause_in(const belay_msg *msg)
{
    bool is_notice = msg->type == BELAY_TERMINATED || msg->type == BELAY_RESTARTED;
    if (is_notice && msg->size == sizeof(belay_failure))
        return msg->data;
    if (msg->type == BELAY_NO_REPLY && msg->size == sizeof(belay_no_reply))
        return &((const belay_no_reply *)msg->data)->cause;
    if (msg->type == BELAY_QUARANTINED && msg->size >= sizeof(belay_quarantined))
        return &((const belay_quarantined *)msg->data)->cause;
    return NULL;
}
