#include "check/own_cases.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "family/calls.h"

enum {
    MOST_CASES = 1000000
};

typedef struct collector {
    kb_case_sink sink; /* first, so that its address is the collector's */
    const kb_family *family;
    kb_cases *cases;
    kb_error *error;
    bool valid;
} collector;

__attribute__((format(printf, 2, 3))) static void add(kb_case_sink *sink, const char *format, ...) {
    collector *self = (collector *)sink;
    if (self->valid && self->cases->count >= MOST_CASES) {
        self->valid = KB_FAIL(self->error, KB_EXIT_USAGE, "the edge sweep of %s has too many cases",
                              self->family->name);
    }
    if (!self->valid) {
        return;
    }
    kb_text text;
    FILE *out = kb_text_open(&text);
    va_list arguments;
    va_start(arguments, format);
    fprintf(out, "%s:", self->family->name);
    vfprintf(out, format, arguments);
    va_end(arguments);

    char *written = kb_text_close(&text);
    kb_case problem;
    self->valid = kb_case_parse(written, &problem, self->error);
    if (self->valid) {
        KB_APPEND(self->cases->items, self->cases->count, problem);
    } else {
        kb_error_prefix(self->error, "the edge sweep has an invalid case, %s", written);
    }
    free(written);
}

bool kb_add_own_cases(const kb_family *family, kb_level level, uint64_t seed, kb_cases *cases,
                      kb_error *error) {
    collector self = {{add}, family, cases, error, true};
    kb_family_draw_cases(family, level, &(kb_random){.seed = kb_random_at(seed, 2)}, &self.sink);
    return self.valid;
}
