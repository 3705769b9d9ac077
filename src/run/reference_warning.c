#include "run/reference_warning.h"

#include <string.h>

#include "base/error.h"
#include "registry.h"

static bool all_mismatch(const kb_report *report, const char *family) {
    kb_strings judged = {0}, wrong = {0};
    for (size_t i = 0; i < report->result_count; i++) {
        const kb_result *result = &report->results[i];
        const bool failed = result->status == KB_STATUS_FAIL;
        if (strcmp(result->family, family) == 0 && (failed || result->status == KB_STATUS_PASS)) {
            kb_strings_add_once(&judged, result->variant);
            if (failed && result->failure.kind == KB_FAILURE_MISMATCH) {
                kb_strings_add_once(&wrong, result->variant);
            }
        }
    }
    const bool all = wrong.count > 0 && wrong.count == judged.count;
    kb_strings_free(&judged);
    kb_strings_free(&wrong);
    return all;
}

void kb_warn_of_references(const kb_report *report) {
    for (int i = kb_builtin_count(); i < kb_family_count(); i++) {
        if (all_mismatch(report, kb_family_at(i)->name)) {
            kb_note("no variant of %s agrees with its reference: check the reference and its bound too",
                    kb_family_at(i)->name);
        }
    }
}
