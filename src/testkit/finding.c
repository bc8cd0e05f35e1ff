/* Making a finding, and reporting it. */
#include "testkit/kit.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void belay__kit_report(const belay_kit_options *options, const char *text)
{
    if (options->on_report)
        options->on_report(options->user, text);
    else
        fputs(text, stderr);
}

static void write_finding(const belay_kit *kit, const char *finding, belay__text *out)
{
    if (!kit->has_finding)
        belay__text_print(out, "seed %" PRIu64 "\n%s", kit->seed, belay__text_string(&kit->faults));
    belay__text_print(out, "finding: %s\n", finding);
    if (!kit->has_finding)
        belay__trace_print(kit, out);
}

static bool add_finding(belay_kit *kit, const char *finding)
{
    if (kit->report_text) {
        write_finding(kit, finding, kit->report_text);
    } else if (!kit->explored) {
        belay__text report = {0};
        write_finding(kit, finding, &report);
        belay__kit_report(&kit->settings.options,
                          report.buffer.size ? report.buffer.block : "finding: out of memory\n");
        belay__text_free(&report);
    }
    kit->has_finding = true;
    return false;
}

bool belay__finding_no_memory(belay_kit *kit)
{
    return add_finding(kit, "the kit has run out of memory");
}

bool belay__finding_take(belay_kit *kit, belay__text *text)
{
    if (text->is_cut)
        belay__finding_no_memory(kit);
    else
        add_finding(kit, belay__text_string(text));
    belay__text_free(text);
    return false;
}

bool belay_kit_check(belay_kit *kit, bool holds, const char *format, ...)
{
    if (!kit || holds)
        return kit;
    belay__text text = {0};
    va_list values;
    va_start(values, format);
    belay__text_vprint(&text, format ? format : "a check failed", values);
    va_end(values);
    return belay__finding_take(kit, &text);
}
