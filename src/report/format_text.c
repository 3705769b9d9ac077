#include "report/formats.h"
#include "report/sections.h"

static void write_pages(kb_page page, const kb_documents *documents) {
    for (size_t i = 0; i < documents->comparison_count; i++) {
        kb_page_comparison(&page, &documents->comparisons[i]);
    }
    for (size_t i = 0; i < documents->report_count; i++) {
        kb_page_report(&page, &documents->reports[i]);
    }
}

void kb_write_table(FILE *out, const kb_documents *documents) {
    write_pages(kb_page_start(out, false), documents);
}

void kb_write_markdown(FILE *out, const kb_documents *documents) {
    write_pages(kb_page_start(out, true), documents);
}
