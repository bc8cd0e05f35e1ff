/* Putting the contents of a message into words, for findings and the trace. */
#include "testkit/kit.h"

#include <inttypes.h>
#include <stdlib.h>

static bool is_text(const unsigned char *bytes, size_t size)
{
    size_t printable = 0;
    while (printable < size && bytes[printable] >= ' ' && bytes[printable] < 0x7f)
        printable++;
    return printable && printable + 1 >= size && (printable == size || !bytes[printable]);
}

/* Eight bytes are more likely two numbers than one if both halves are small, and neither is a mere
 * sign extension. */
static void print_numbers(belay__text *out, const unsigned char *bytes, size_t size)
{
    enum { SMALL = 1 << 20 };
    int32_t halves[2] = {0};
    memcpy(halves, bytes, size);
    int64_t whole = halves[0];
    if (size == sizeof whole)
        memcpy(&whole, bytes, size);
    if ((whole < INT32_MIN || whole > INT32_MAX) && llabs(halves[0]) < SMALL &&
        llabs(halves[1]) < SMALL)
        belay__text_print(out, " (%" PRId32 ", %" PRId32 ")", halves[0], halves[1]);
    else
        belay__text_print(out, " (%" PRId64 ")", whole);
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

    if (is_text(bytes, shown))
        belay__text_print(out, " (\"%.*s\")", (int)shown, (const char *)bytes);
    else if (size == sizeof(int32_t) || size == sizeof(int64_t))
        print_numbers(out, bytes, size);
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
