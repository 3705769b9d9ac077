/* `kbench bisect`: the ends of the range, and the document. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "ci/child.h"
#include "ci/git.h"
#include "ci/search.h"
#include "run/output.h"

static bool find_ends(kb_project *project, kb_revision *ends[KB_SIDES], kb_error *error) {
    const char *range = project->options->revision, *dots = range ? strstr(range, "..") : NULL;
    if (!dots || dots == range || dots[2] == '.') {
        return KB_FAIL(error, KB_EXIT_USAGE, "bisect needs GOOD..BAD, such as v1.0..HEAD");
    }
    char *good = kb_format("%.*s", (int)(dots - range), range);
    const char *bad = dots[2] ? dots + 2 : "HEAD";
    bool found = (ends[KB_OLD] = kb_project_find(project, good, error)) &&
                 (ends[KB_NEW] = kb_project_find(project, bad, error));
    char *fork = found ? KB_GIT(NULL, "merge-base", ends[KB_OLD]->id, ends[KB_NEW]->id) : NULL;
    if (found && (!fork || strcmp(fork, ends[KB_NEW]->id) == 0)) {
        found = KB_FAIL(error, KB_EXIT_USAGE, "%s doesn't come before %s", good, bad);
    } else if (found && strcmp(fork, ends[KB_OLD]->id) != 0) {
        ends[KB_OLD] = kb_project_commit(project, fork);
        kb_note("%s is on another branch, so the search starts where they part, at %.7s", good, fork);
    }
    free(fork);
    free(good);
    return found;
}

/* Why there is no answer, or NULL. To name nothing is one only if the ends were shown to be alike. */
static const char *doubt_of(const kb_search *search, bool searched, const cJSON *changes,
                            const kb_error *of_ends) {
    if (search->suspects->child && !search->slopes->child) {
        return "a step is too near the threshold to be sure of it";
    }
    if (search->culprits->child || search->slopes->child) {
        return NULL;
    }
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, changes) {
        if (kb_json_flag(change, "old_fails")) {
            return "nothing got worse, but a kernel fails at both ends; start from an earlier commit";
        }
    }
    return searched                           ? "the ends seemed to differ, but no later race confirmed it"
           : of_ends->exit == KB_EXIT_MACHINE ? of_ends->message
                                              : NULL;
}

static kb_exit search_between(kb_search *search, const kb_race *ends, const kb_error *of_ends) {
    static const char *const keys[] = {"version", "date", "threshold_percent", "machine", "build", "options"};
    const cJSON *changes = kb_json_get(ends->comparison, "comparisons");
    kb_error *error = search->error;
    cJSON *document = cJSON_CreateObject();
    kb_json_add_text(document, "format", "kbench-bisection");
    for (size_t i = 0; i < KB_COUNT(keys); i++) {
        kb_json_add_copy(document, keys[i], kb_json_get(ends->comparison, keys[i]));
    }
    kb_json_add_copy(document, "good", ends->sides[KB_OLD]->about);
    kb_json_add_copy(document, "bad", ends->sides[KB_NEW]->about);
    kb_json_add_copy(document, "changes", changes);
    search->culprits = cJSON_AddArrayToObject(document, "culprits");
    search->slopes = cJSON_AddArrayToObject(document, "slopes");
    search->suspects = cJSON_AddArrayToObject(document, "suspects");
    search->skipped = cJSON_AddArrayToObject(document, "skipped");
    const bool searched = kb_search_range(search, ends->sides[KB_OLD], ends->sides[KB_NEW], changes);
    kb_search_after_reverts(search, ends->sides[KB_NEW]);
    cJSON_AddNumberToObject(document, "races", (double)search->races + 1);
    if (kb_still_wanted(error) && !search->failed) {
        const char *doubt = doubt_of(search, searched, changes, of_ends);
        kb_json_add_text(document, "doubt", doubt);
        *error = (kb_error){.exit = doubt ? KB_EXIT_MACHINE : KB_EXIT_OK};
        kb_outputs_write_documents(&search->project.plan->outputs, &(kb_documents){.tree = document}, error);
    }
    cJSON_Delete(document);
    return error->exit;
}

static kb_exit run_bisection(kb_search *search, kb_race *ends) {
    kb_note("racing the ends, %s and %s", kb_commit_name(ends->sides[KB_OLD]->about).text,
            kb_commit_name(ends->sides[KB_NEW]->about).text);
    kb_error of_ends;
    kb_exit exit = kb_project_race(&search->project, ends, &of_ends);
    if (exit != KB_EXIT_USAGE && kb_json_flag(ends->comparison, "complete")) {
        exit = search_between(search, ends, &of_ends);
    } else {
        fputs(ends->log, stderr);
        *search->error = of_ends;
    }
    kb_race_free(ends);
    return exit;
}

kb_exit kb_bisect(kb_plan *plan, const kb_ci_options *options, kb_error *error) {
    kb_search search = {.error = error};
    kb_project *project = &search.project;
    kb_race ends = {0};
    const bool ready = kb_project_open(project, plan, options, error) &&
                       kb_project_hand_over(project, options->judge, error) &&
                       find_ends(project, ends.sides, error) &&
                       kb_project_check(project, KB_BISECTION, NULL, error) &&
                       kb_revision_require(project, ends.sides[KB_NEW], error) &&
                       kb_revision_require(project, ends.sides[KB_OLD], error);
    const kb_exit exit = ready ? run_bisection(&search, &ends) : error->exit;
    kb_project_close(project);
    return exit;
}
