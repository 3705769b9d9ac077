#include <math.h>
#include <stdlib.h>

#include "base/groups.h"
#include "base/json.h"
#include "base/units.h"
#include "format/summary_page.h"

enum {
    LOSSES_ON_A_SCREEN = 6,
    LOSSES_IN_A_DOCUMENT = 100,
};

static void write_heading(kb_page *page, const kb_summary *summary) {
    bool speedups = false, times = false, limits = false;
    for (size_t r = 0; r < summary->row_count; r++) {
        for (size_t c = 0; c < summary->column_count; c++) {
            const kb_summary_cell *cell = &summary->rows[r].cells[c];
            speedups |= !isnan(cell->speedup);
            times |= cell->cases && isnan(cell->speedup);
            limits |= !isnan(cell->of_limit);
        }
    }
    const kb_report *report = summary->report;
    const char *baseline = kb_json_get(report->options, "baselines")
                               ? "each family's baseline"
                               : kb_json_string(report->options, "baseline", "the baseline");
    kb_page_heading(page, "%s: %s%s%s%s%s", kb_json_string(report->machine, "cpu", "Summary"),
                    speedups ? "speed-up over " : "", speedups ? baseline : "",
                    speedups && times ? " or " : "", times || !speedups ? "mean time" : "",
                    limits ? ", and % of the limit" : "");
}

static void write_devices(kb_page *page, const kb_summary *summary) {
    for (size_t c = 0; c < summary->column_count; c++) {
        if (summary->columns[c].device) {
            kb_page_paragraph(page, KB_TONE_FAINT, "%s runs on %s.", summary->columns[c].variant,
                              summary->columns[c].device);
        }
    }
}

/* The worst loss of each pair of ISAs comes first, so that one pair can't crowd out the others. */
static void write_worst_losses(kb_page *page, const kb_summary *summary, size_t most) {
    kb_groups pairs = {0};
    for (const kb_loss *loss = summary->losses; loss < summary->losses + summary->loss_count; loss++) {
        kb_groups_add(&pairs, KB_KEY(loss->wider->variant, loss->narrower->variant), loss);
    }
    for (size_t depth = 0, written = 0; written < most; depth++) {
        for (size_t i = 0; i < pairs.count && written < most; i++) {
            if (depth < pairs.items[i]->count) {
                const kb_loss *loss = pairs.items[i]->members[depth];
                kb_page_item(page, KB_TONE_PLAIN, "%s takes %s as long as %s: %s", loss->wider->variant,
                             kb_show_number(loss->ratio, "x").text, loss->narrower->variant,
                             loss->wider->case_id);
                written++;
            }
        }
    }
    kb_groups_free(&pairs);
}

static void write_losses(kb_page *page, const kb_summary *summary) {
    const size_t most = page->markdown ? LOSSES_IN_A_DOCUMENT : LOSSES_ON_A_SCREEN;
    if (summary->loss_count > most) {
        kb_page_heading(page, "Where a wider ISA loses: %zu of %zu%s", most, summary->loss_count,
                        page->markdown ? "" : " (--format md lists more)");
        write_worst_losses(page, summary, most);
    } else if (summary->loss_count) {
        kb_page_heading(page, "Where a wider ISA loses");
        write_worst_losses(page, summary, summary->loss_count);
    }
}

void kb_section_summary(kb_page *page, const kb_report *report) {
    kb_summary summary = kb_summarise(report);
    if (summary.row_count) {
        write_heading(page, &summary);
        kb_page_summary_grid(page, &summary);
        write_devices(page, &summary);
        char *unused = kb_unused_isas_sentence(report);
        if (unused) {
            kb_page_paragraph(page, KB_TONE_PLAIN, "%s", unused);
        }
        free(unused);
        write_losses(page, &summary);
    }
    kb_summary_free(&summary);
}

void kb_page_noise(kb_page *page, const char *lead, const cJSON *machine) {
    kb_strings sentences = {0};
    kb_noise_sentences(machine, &sentences);
    for (size_t i = 0; i < sentences.count; i++) {
        kb_page_paragraph(page, KB_TONE_WARN, "%s: %s", lead, sentences.items[i]);
    }
    kb_strings_free(&sentences);
}
