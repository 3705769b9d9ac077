/* One writer per output format. The caller checks the stream for errors. */
#ifndef KB_REPORT_FORMATS_H
#define KB_REPORT_FORMATS_H

#include "report/comparison.h"

/* Changes only when a key is dropped or changes its meaning; readers ignore keys that they don't know. */
enum {
    KB_FORMAT_VERSION = 1
};

/* What is rendered together. */
typedef struct kb_documents {
    const kb_report *reports;
    size_t report_count;
    const kb_comparison *comparisons;
    size_t comparison_count;
    bool stored;        /* they were read from files, and not made just now */
    bool only_machines; /* the table, Markdown and CSV hold just the machines side by side */
    bool repetitions;   /* Google Benchmark JSON gets a row per sample */
} kb_documents;

void kb_write_table(FILE *out, const kb_documents *documents);
void kb_write_markdown(FILE *out, const kb_documents *documents);
void kb_write_html(FILE *out, const kb_documents *documents);
void kb_write_json(FILE *out, const kb_documents *documents);
#define KB_JUNIT_START "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
void kb_write_junit(FILE *out, const kb_documents *documents);
/* Reports or comparisons, not both. */
void kb_write_csv(FILE *out, const kb_documents *documents);
/* Reports only. */
void kb_write_gbench(FILE *out, const kb_documents *documents);

#endif
