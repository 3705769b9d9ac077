#include "spec/match.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "spec/id.h"

static bool matches(const kb_case *problem, const kb_strings *globs) {
    char *id = kb_case_id(problem), *shown = kb_id_shortened(id);
    bool found = false;
    for (size_t i = 0; i < globs->count && !found; i++) {
        found = fnmatch(globs->items[i], id, 0) == 0 || fnmatch(globs->items[i], shown, 0) == 0 ||
                (problem->name && fnmatch(globs->items[i], problem->name, 0) == 0);
    }
    free(shown);
    free(id);
    return found;
}

bool kb_cases_keep_matching(kb_cases *cases, const kb_strings *globs, kb_error *error) {
    if (globs->count == 0) {
        return true;
    }
    const size_t before = cases->count;
    cases->count = 0;
    for (size_t i = 0; i < before; i++) {
        if (matches(&cases->items[i], globs)) {
            cases->items[cases->count++] = cases->items[i];
        } else {
            kb_case_free(&cases->items[i]);
        }
    }
    return cases->count > 0 || KB_FAIL(error, KB_EXIT_USAGE,
                                       "--match %s matches none of the %zu case%s; a glob must cover a whole "
                                       "id or name, as in '*m=128*'",
                                       globs->items[0], before, kb_plural((double)before));
}
