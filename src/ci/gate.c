/* `kbench gate`: the checkout against a base revision. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/accept.h"
#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"
#include "ci/git.h"
#include "ci/record.h"

/* The branch that this change is for, allocated; or NULL. A job's clone may have it only as the remote's. */
static char *trunk_name(const kb_ci_options *options) {
    const char *github = getenv("GITHUB_BASE_REF"), *gitlab = getenv("CI_MERGE_REQUEST_DIFF_BASE_SHA");
    const char *given = options->trunk ? options->trunk : gitlab && *gitlab ? gitlab : NULL;
    kb_strings names = {0}, branches = {0};
    if (given || (github && *github)) {
        KB_APPEND(names.items, names.count,
                  kb_format("%s%s", given ? "" : "origin/", given ? given : github));
        KB_APPEND(names.items, names.count,
                  kb_format("%s%s", given ? "origin/" : "", given ? given : github));
    } else {
        kb_strings_split(&names, "origin/HEAD origin/main origin/master main master", " ");
        kb_git_lines(KB_GIT(NULL, "for-each-ref", "--format=%(refname)", "refs/heads"), &branches);
    }
    size_t found = 0;
    while (found < names.count && !kb_git_did(kb_git_commit(names.items[found], NULL))) {
        found++;
    }
    char *name = kb_copy(found < names.count   ? names.items[found]
                         : branches.count == 1 ? *branches.items
                                               : given);
    kb_strings_free(&branches);
    kb_strings_free(&names);
    return name;
}

/* Where the checkout left the trunk. If it is the trunk, the change is its last commit. */
static kb_revision *usual_base(kb_project *project, const kb_revision *checkout, kb_error *error) {
    char *name = trunk_name(project->options);
    kb_revision *trunk = name ? kb_project_find(project, name, error) : NULL, *base = NULL;
    char *fork = trunk ? KB_GIT(NULL, "merge-base", trunk->id, checkout->id) : NULL;
    if (fork) {
        kb_strings line = kb_git_line_to(checkout->id);
        const bool is_trunk =
            line.count != 1 && strcmp(fork, checkout->id) == 0 && !kb_json_flag(checkout->about, "dirty");
        kb_strings_free(&line);
        base = is_trunk ? kb_project_find(project, "HEAD~1", error) : kb_project_commit(project, fork);
    } else if (trunk) {
        kb_error_set(error, KB_EXIT_USAGE, "HEAD shares no commit with %s here; name a REV, or fetch more",
                     name);
    } else if (!name) {
        kb_error_set(error, KB_EXIT_USAGE, "can't tell which branch is the main one; name it as REV");
    }
    free(fork);
    free(name);
    return base;
}

static bool check_record(kb_project *project, kb_error *error) {
    const kb_ci_options *options = project->options;
    if (options->anchor && !options->record) {
        return KB_FAIL(error, KB_EXIT_USAGE, "--anchor is for --record");
    }
    return (!options->anchor || kb_project_find(project, options->anchor, error)) &&
           (!options->record || kb_folder_make(options->record, 0777) ||
            KB_FAIL(error, KB_EXIT_MACHINE, "--record: can't write to %s: %s", options->record,
                    strerror(errno)));
}

/* The new kbench judges both sides, since it may have new families. */
static bool choose_judge(kb_project *project, const kb_revision *checkout, kb_error *error) {
    const char *named = project->options->judge;
    char *target = kb_revision_path(checkout, project->targets.items[0]);
    const bool chosen = kb_project_hand_over(
        project, named || strcmp(basename(target), "kbench") != 0 ? named : target, error);
    free(target);
    return chosen;
}

/* Whatever can be refused sooner is. */
static bool prepare(kb_project *project, kb_race *race, kb_error *error) {
    const kb_ci_options *options = project->options;
    kb_revision *checkout = kb_project_checkout(project, error);
    kb_revision *base = !checkout           ? NULL
                        : options->revision ? kb_project_find(project, options->revision, error)
                                            : usual_base(project, checkout, error);
    *race = (kb_race){{[KB_OLD] = base, [KB_NEW] = checkout}, .shown = true};
    if (base && options->accept && !project->inherited && access(options->accept, F_OK) != 0) {
        kb_note("there is no %s, so no change is accepted", options->accept);
    }
    return base && kb_project_check(project, KB_COMPARISONS, NULL, error) && check_record(project, error) &&
           kb_revision_require(project, checkout, error) && choose_judge(project, checkout, error) &&
           kb_project_check(project, KB_COMPARISONS, checkout, error) &&
           kb_revision_require(project, base, error);
}

static bool can_be_accepted(const kb_race *race) {
    kb_stored stored = {0};
    kb_strings entries = {0};
    if (kb_race_read(race, &stored)) {
        kb_accept_suggestions(stored.comparisons, &entries);
    }
    const bool can = entries.count > 0;
    kb_strings_free(&entries);
    kb_stored_free(&stored);
    return can;
}

static kb_exit run_gate(kb_project *project, kb_race *race, kb_error *error) {
    const kb_ci_options *options = project->options;
    const cJSON *base = race->sides[KB_OLD]->about;
    kb_exit exit = kb_project_race(project, race, error);
    project->plan->outputs.written = race->comparison != NULL;
    if (exit == KB_EXIT_FAILED && can_be_accepted(race)) {
        kb_note("to accept a change, add its entry to %s; those already in %s don't count",
                options->accept ? options->accept : KB_USUAL_ACCEPT_FILE,
                kb_json_string(base, "revision", kb_commit_name(base).text));
    }
    kb_error cause;
    if (options->record && exit != KB_EXIT_USAGE && kb_json_flag(race->comparison, "complete") &&
        !kb_record(project, race, &cause)) {
        kb_note("--record: %s", cause.message);
        exit = kb_exit_worst(exit, cause.exit);
    }
    kb_race_free(race);
    return exit;
}

kb_exit kb_gate(kb_plan *plan, const kb_ci_options *options, kb_error *error) {
    kb_project project;
    kb_race race;
    const kb_exit exit = kb_project_open(&project, plan, options, error) && prepare(&project, &race, error)
                             ? run_gate(&project, &race, error)
                             : error->exit;
    kb_project_close(&project);
    return exit;
}
