#include "ci/record.h"

#include <errno.h>
#include <fts.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "analysis/history.h"
#include "analysis/redact.h"
#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "ci/git.h"
#include "compile/compile.h"
#include "run/output.h"

/* The most races that may stand between a commit and the anchor, each with its error. */
enum {
    MOST_LINKS = 10
};

typedef struct records {
    kb_stored stored;
    kb_strings notes;
    size_t runs;
} records;

/* One bad file costs only its own run, and the gap that it leaves is reported too. */
static void load_file(const char *path, records *self) {
    kb_stored *stored = &self->stored;
    const size_t before = stored->comparison_count;
    kb_error error;
    const bool loaded = kb_stored_load(path, stored, &error);
    if (loaded && stored->comparison_count > before &&
        kb_json_get(stored->comparisons[before].new_side, "commit")) {
        kb_inputs_add(path);
        self->runs++;
        return;
    }
    while (stored->comparison_count > before) {
        kb_comparison_free(&stored->comparisons[--stored->comparison_count]);
    }
    KB_APPEND(self->notes.items, self->notes.count,
              loaded ? kb_format("left out %s: not a run of kbench gate", path)
                     : kb_format("left out %s", error.message));
}

static int by_name(const FTSENT **left, const FTSENT **right) {
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

/* With the folders in it, as artifacts come. */
static bool load_folder(const char *path, records *self, kb_error *error) {
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    int cause = walk ? 0 : errno;
    for (FTSENT *entry = NULL; !cause && (entry = fts_read(walk));) {
        if (entry->fts_level > 0 && entry->fts_name[0] == '.') {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_F &&
                   (entry->fts_level == 0 || kb_word_is_like(entry->fts_name, "*.json"))) {
            load_file(entry->fts_path, self);
        } else if (entry->fts_info == FTS_NS || entry->fts_info == FTS_DNR) {
            cause = entry->fts_errno;
        }
    }
    if (walk) {
        fts_close(walk);
    }
    return !cause || KB_FAIL(error, KB_EXIT_USAGE, "can't read %s: %s", path, strerror(cause));
}

static void free_records(records *self) {
    kb_stored_free(&self->stored);
    kb_strings_free(&self->notes);
}

/* --anchor, or the first commit that was recorded on this branch; but NULL if it is near enough. */
static kb_revision *due_anchor(kb_project *project, const kb_race *race) {
    const char *named = project->options->anchor;
    records known = {0};
    kb_error ignored;
    kb_race_read(race, &known.stored);
    load_folder(project->options->record, &known, &ignored);
    kb_strings line = kb_git_line_to(race->sides[KB_NEW]->id);
    kb_timeline timeline = kb_timeline_of(&known.stored, &line);
    kb_revision *anchor =
        named || timeline.count ? kb_project_find(project, named ? named : timeline.commits->id, NULL) : NULL;
    const bool due = anchor && anchor != race->sides[KB_OLD] &&
                     strcmp(anchor->id, race->sides[KB_NEW]->id) != 0 &&
                     !kb_timeline_links(&timeline, anchor->id, race->sides[KB_NEW]->id, MOST_LINKS);
    kb_timeline_free(&timeline);
    kb_strings_free(&line);
    free_records(&known);
    return due ? anchor : NULL;
}

/* Its verdicts are for the history, and fail no gate. */
static cJSON *race_anchor(kb_project *project, kb_revision *anchor, kb_revision *checkout) {
    kb_note("racing the anchor too, %s", kb_commit_name(anchor->about).text);
    kb_race race = {{[KB_OLD] = anchor, [KB_NEW] = checkout}, .shown = false};
    kb_error error;
    const kb_exit exit =
        kb_revision_build(project, anchor, &error) ? kb_project_race(project, &race, &error) : KB_EXIT_USAGE;
    cJSON *comparison = exit != KB_EXIT_USAGE && kb_json_flag(race.comparison, "complete")
                            ? cJSON_Duplicate(race.comparison, true)
                            : NULL;
    if (!comparison && !kb_interrupted()) {
        kb_note("the anchor can't be raced, so pin another with --anchor: %s", error.message);
    }
    kb_race_free(&race);
    return comparison;
}

bool kb_record(kb_project *project, const kb_race *race, kb_error *error) {
    kb_revision *checkout = race->sides[KB_NEW];
    cJSON *run = race->comparison;
    kb_revision *anchor = kb_json_flag(checkout->about, "dirty") ? NULL : due_anchor(project, race);
    cJSON_AddItemToObject(run, "anchor", anchor ? race_anchor(project, anchor, checkout) : NULL);
    kb_text text;
    kb_write_json(kb_text_open(&text), &(kb_documents){.tree = run});
    char *bytes = kb_text_close(&text);
    /* Names sort by time, and jobs that share the folder never choose the same one. */
    struct timespec now;
    struct tm parts;
    char stamp[32];
    uint32_t tag = 0;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", gmtime_r(&now.tv_sec, &parts));
    (void)!getrandom(&tag, sizeof tag, 0);
    char *path = kb_format("%s/%s%03ld-%.7s-%08x.json", project->options->record, stamp,
                           now.tv_nsec / 1000000, checkout->id, tag);
    const bool written = kb_destination_write(path, bytes, text.length, error);
    free(path);
    free(bytes);
    return written;
}

/* Outside the repository, all the recorded commits are taken for one branch. */
static bool find_timeline(const records *known, const kb_ci_options *options, kb_timeline *timeline,
                          kb_error *error) {
    char *until = kb_git_commit(options->until ? options->until : "HEAD", options->until ? error : NULL);
    kb_strings line = until ? kb_git_line_to(until) : (kb_strings){0};
    *timeline = kb_timeline_of(&known->stored, &line);
    if (timeline->count == 0 && !options->until) {
        kb_timeline_free(timeline);
        kb_strings_free(&line);
        *timeline = kb_timeline_of(&known->stored, &line);
    }
    char *since = options->since ? kb_git_commit(options->since, NULL) : NULL;
    const bool found =
        (until || !options->until) &&
        (line.count || !options->until ||
         KB_FAIL(error, KB_EXIT_USAGE, "--until needs a clone that isn't shallow")) &&
        (timeline->count || KB_FAIL(error, KB_EXIT_USAGE,
                                    "no run%s compares two commits; one of uncommitted changes doesn't count",
                                    options->until ? " up to --until" : "")) &&
        (!options->since || kb_timeline_start_at(timeline, options->since, since, &line, error));
    free(since);
    free(until);
    kb_strings_free(&line);
    return found;
}

kb_exit kb_history(kb_plan *plan, const kb_ci_options *options, kb_error *error) {
    records known = {0};
    kb_timeline timeline = {0};
    bool ready = true;
    for (size_t i = 0; i < plan->specs.count && ready; i++) {
        ready = load_folder(plan->specs.items[i], &known, error);
    }
    if (ready && known.runs == 0) {
        ready =
            KB_FAIL(error, KB_EXIT_USAGE, "%s has no run of `kbench gate --record`%s%s", plan->specs.items[0],
                    known.notes.count ? "; " : "", known.notes.count ? known.notes.items[0] : "");
    }
    kb_exit exit = KB_EXIT_OK;
    if (ready && kb_outputs_try(&plan->outputs, KB_HISTORY, error) &&
        find_timeline(&known, options, &timeline, error)) {
        cJSON *history = kb_history_json(&timeline, plan->threshold_percent, &known.notes, &exit);
        cJSON_AddNumberToObject(history, "runs", (double)known.runs);
        kb_redact_tree(cJSON_GetObjectItem(history, "notes"));
        if (!kb_outputs_write_documents(&plan->outputs, &(kb_documents){.tree = history}, error)) {
            exit = kb_exit_worst(exit, error->exit);
        }
        cJSON_Delete(history);
    } else {
        exit = error->exit;
    }
    kb_timeline_free(&timeline);
    free_records(&known);
    return exit;
}
