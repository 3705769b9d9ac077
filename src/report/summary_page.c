#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "report/summary_page.h"
#include "report/units.h"

enum {
    LOSSES_ON_A_SCREEN = 4,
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
    kb_page_heading(page, "%s: %s%s%s%s%s", kb_json_string(report->machine, "cpu", "Summary"),
                    speedups ? "speed-up over " : "",
                    speedups ? kb_json_string(report->options, "baseline", "the baseline") : "",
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

static void write_losses(kb_page *page, const kb_summary *summary) {
    if (summary->loss_count == 0) {
        return;
    }
    const size_t most = page->markdown ? LOSSES_IN_A_DOCUMENT : LOSSES_ON_A_SCREEN;
    if (summary->loss_count > most) {
        kb_page_heading(page, "Where a wider ISA takes longer: the worst %zu of %zu%s", most,
                        summary->loss_count, page->markdown ? "" : " (--format md has more)");
    } else {
        kb_page_heading(page, "Where a wider ISA takes longer");
    }
    for (size_t i = 0; i < summary->loss_count && i < most; i++) {
        const kb_loss *loss = &summary->losses[i];
        kb_page_item(page, KB_TONE_PLAIN, "%s %s against %s: %s", loss->wider->variant,
                     kb_show_change(loss->ratio).text, loss->narrower->variant, loss->wider->case_id);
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
