/* Whatever is read must render in every format, compare, join, and survive a second trip through JSON. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/accept.h"
#include "analysis/compare.h"
#include "analysis/join.h"
#include "base/memory.h"
#include "format/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds, const char *what, const char *text) {
    if (!holds) {
        fprintf(stderr, "not true: %s\n%s\n", what, text);
        abort();
    }
}

static char *render(kb_writer *write, const kb_documents *documents) {
    kb_text text;
    write(kb_text_open(&text), documents);
    char *output = kb_text_close(&text), *safe = kb_printable_lines(output);
    require(strlen(output) == text.length && strcmp(safe, output) == 0, "output is safe for a terminal",
            safe);
    free(safe);
    return output;
}

static void check_round_trip(const kb_documents *documents) {
    char *first = render(kb_write_json, documents);
    kb_stored again = {0};
    kb_error error = {0};
    require(kb_stored_parse(first, strlen(first), &again, &error), error.message, first);
    kb_documents reread = kb_stored_documents(&again);
    char *second = render(kb_write_json, &reread);
    require(strcmp(first, second) == 0, "a round trip changes nothing", first);
    kb_stored_free(&again);
    free(first);
    free(second);
}

static void render_all(kb_documents documents) {
    for (const kb_output_format *format = kb_formats; format->name; format++) {
        for (int repetitions = 0; repetitions <= !!(format->extras & KB_REPETITIONS); repetitions++) {
            documents.repetitions = repetitions;
            free(render(format->write, &documents));
        }
    }
    check_round_trip(&documents);
}

static void compare(const kb_report *before, const kb_report *after) {
    kb_comparison comparison = kb_comparison_empty(10, true);
    comparison.drift_percent = 5;
    kb_error error;
    if (kb_compare_reports((kb_compared_side){"old", before}, (kb_compared_side){"new", after}, true,
                           &comparison, &error)) {
        render_all((kb_documents){.comparisons = &comparison, .comparison_count = 1});
    }
    kb_comparison_free(&comparison);
}

static void join(kb_stored *stored, bool unlike) {
    kb_joining joining = {.allowed = {[KB_ASPECT_BUILD] = unlike, [KB_ASPECT_MACHINE] = unlike}};
    kb_join(stored, &joining);
    kb_documents documents = kb_stored_documents(stored);
    render_all(documents);
    documents.only_machines = true;
    free(render(kb_write_csv, &documents));
    kb_joining_free(&joining);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = memcpy(kb_alloc(size + 1, 1), data, size);
    kb_error error;
    kb_stored stored = {0};
    if (kb_stored_parse(text, size, &stored, &error)) {
        render_all(kb_stored_documents(&stored));
        if (stored.report_count) {
            compare(&stored.reports[0], &stored.reports[stored.report_count - 1]);
        }
        join(&stored, size % 2);
    }
    kb_stored_free(&stored);
    kb_accept_list accepted = {0};
    kb_accept_parse(text, size, &accepted, &error);
    kb_accept_free(&accepted);
    free(text);
    return 0;
}
