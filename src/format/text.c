#include "format/formats.h"
#include "format/sections.h"

static void write_pages(kb_page page, const kb_documents *documents) {
    /* What matters most goes where the reader starts: the top of a document, the bottom of a terminal. */
    if (page.markdown) {
        kb_section_machines(&page, documents->reports, documents->report_count);
    }
    for (size_t i = 0; i < documents->comparison_count && !documents->only_machines; i++) {
        kb_page_comparison(&page, &documents->comparisons[i]);
    }
    for (size_t i = 0; i < documents->report_count && !documents->only_machines; i++) {
        kb_page_report(&page, &documents->reports[i]);
    }
    if (!page.markdown) {
        kb_section_machines(&page, documents->reports, documents->report_count);
    }
}

void kb_write_table(FILE *out, const kb_documents *documents) {
    write_pages(kb_page_start(out, false), documents);
}

void kb_write_markdown(FILE *out, const kb_documents *documents) {
    write_pages(kb_page_start(out, true), documents);
}
