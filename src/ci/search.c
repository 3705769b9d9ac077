/* Halves a range of commits, and follows every half that got slower or wrong. Both halves are raced, so that
 * no answer rests on the difference of two measurements, and no step hides another. */
#include "ci/search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "ci/git.h"

/* For a comparison that only shows the way, and for a second try at one. Following a half in vain costs just
 * time, since a culprit is confirmed in full. */
static const double GLANCE_SECONDS = 1, SECOND_GLANCE_SECONDS = 4;

/* One commit of a path, on which each is a parent of the next. */
typedef struct stop {
    bool rose;        /* it is in a stretch that got slower, by too little to follow */
    size_t explained; /* how many commits, up to this one, a culprit stands for */
} stop;

typedef struct path {
    kb_search *search;
    kb_strings ids;
    stop *stops;
} path;

static kb_revision *commit_at(const path *line, size_t index) {
    return kb_project_commit(&line->search->project, line->ids.items[index]);
}

static const char *text(const cJSON *change, const char *key) {
    return kb_json_string(change, key, "");
}

static bool is(const cJSON *change, kb_verdict verdict) {
    return strcmp(text(change, "verdict"), kb_verdict_name(verdict)) == 0;
}

/* How sure it is that a change is for the worse. */
typedef enum grade {
    NO_WORSE,
    RISEN,
    LIKELY,  /* unsure, and over half of the threshold */
    SUSPECT, /* unsure, and over all of it */
    SLOWER,
    WRONG,
} grade;

static grade grade_of(const kb_search *self, const cJSON *change) {
    const double share =
        log(kb_json_ratio(change).middle) / log1p(self->project.plan->threshold_percent / 100);
    const bool unsure = is(change, KB_VERDICT_UNSURE);
    if (is(change, KB_VERDICT_MISSING) ||
        (is(change, KB_VERDICT_BROKEN) && !kb_json_flag(change, "old_fails"))) {
        return WRONG;
    }
    return is(change, KB_VERDICT_SLOWER) ? SLOWER
           : unsure && share > 1         ? SUSPECT
           : unsure && share > 0.5       ? LIKELY
           : share > 0.25                ? RISEN
                                         : NO_WORSE;
}

/* A new list. */
static cJSON *graded(const kb_search *self, const cJSON *changes, grade least, grade most) {
    cJSON *kept = cJSON_CreateArray();
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, changes) {
        if (grade_of(self, change) >= least && grade_of(self, change) <= most) {
            cJSON_AddItemToArray(kept, cJSON_Duplicate(change, true));
        }
    }
    return kept;
}

static grade worst(const kb_search *self, const cJSON *changes) {
    grade found = NO_WORSE;
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, changes) {
        found = grade_of(self, change) > found ? grade_of(self, change) : found;
    }
    return found;
}

/* The first entry for that case and variant, or NULL. */
static const cJSON *find_change(const cJSON *changes, const cJSON *like) {
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, changes) {
        if (strcmp(text(change, "case"), text(like, "case")) == 0 &&
            strcmp(text(change, "variant"), text(like, "variant")) == 0) {
            break;
        }
    }
    return change;
}

static kb_strings globs_of(const cJSON *changes, const char *key) {
    kb_strings globs = {0};
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, changes) {
        char *glob = kb_glob_escaped(text(change, key));
        kb_strings_add_once(&globs, glob);
        free(glob);
    }
    return globs;
}

/* Races the cases and variants of `wanted` again, and returns their changes; or NULL. */
static cJSON *race(kb_search *self, kb_race how, const cJSON *wanted, kb_error *cause) {
    kb_strings matches = globs_of(wanted, "case"), variants = globs_of(wanted, "variant");
    how.matches = &matches;
    /* A variant that is wrong may be on neither side yet, or any more, and --variant would refuse it. */
    how.variants = worst(self, wanted) == WRONG ? NULL : &variants;
    self->races++;
    kb_project_race(&self->project, &how, cause);
    const cJSON *all = kb_json_get(how.comparison, "comparisons"), *change = NULL;
    cJSON *found = kb_json_flag(how.comparison, "complete") ? cJSON_CreateArray() : NULL;
    cJSON_ArrayForEach (change, (found ? all : NULL)) {
        if (find_change(wanted, change)) {
            cJSON_AddItemToArray(found, cJSON_Duplicate(change, true));
        }
    }
    kb_race_free(&how);
    kb_strings_free(&variants);
    kb_strings_free(&matches);
    return found;
}

static bool has_unsure(const cJSON *changes) {
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, changes) {
        if (is(change, KB_VERDICT_UNSURE)) {
            return true;
        }
    }
    return false;
}

static cJSON *glance(kb_search *self, kb_revision *from, kb_revision *to, const cJSON *wanted,
                     kb_error *cause) {
    const double time = self->project.plan->settings.time, most = time > 0 ? time : INFINITY;
    cJSON *found = race(self, (kb_race){{from, to}, .seconds = fmin(GLANCE_SECONDS, most)}, wanted, cause);
    if (has_unsure(found)) {
        cJSON_Delete(found);
        found =
            race(self, (kb_race){{from, to}, .seconds = fmin(SECOND_GLANCE_SECONDS, most)}, wanted, cause);
    }
    return found;
}

/* In full. Both have been raced before, so a failure ends the search. */
static cJSON *race_again(const path *line, size_t low, size_t high, const cJSON *wanted) {
    kb_search *self = line->search;
    const kb_race how = {.sides = {commit_at(line, low), commit_at(line, high)}};
    cJSON *found = self->failed ? NULL : race(self, how, wanted, self->error);
    self->failed = !found;
    return found;
}

/* A commit that breaks a kernel for a while says nothing of its speed. */
static bool has_times(const kb_search *self, const cJSON *wanted, const cJSON *found, kb_error *cause) {
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, wanted) {
        if (grade_of(self, change) != WRONG && !kb_json_get(find_change(found, change), "ratio")) {
            return KB_FAIL(cause, KB_EXIT_USAGE, "%s doesn't pass %s", text(change, "variant"),
                           text(change, "case"));
        }
    }
    return true;
}

static void skip(kb_search *self, kb_revision *revision, const char *message) {
    cJSON *entry = cJSON_Duplicate(revision->about, true);
    const size_t name = strlen(kb_commit_name(entry).text);
    const char *reason = strncmp(message, revision->id, name) == 0 ? message + name + strlen(": ") : message;
    kb_note("skipping %s: %s", kb_commit_name(entry).text, reason);
    kb_json_add_text(entry, "reason", reason);
    cJSON_AddItemToArray(self->skipped, entry);
    revision->skipped = true;
}

/* The usable commit nearest to the middle, with the changes up to it; or `low`. */
static size_t find_middle(const path *line, size_t low, size_t high, const cJSON *wanted,
                          cJSON **first_half) {
    kb_search *self = line->search;
    const size_t centre = (low + high) / 2;
    for (size_t step = 0; low + step + 1 < high && !self->failed; step++) {
        const size_t index = step % 2 ? centre + (step + 1) / 2 : centre - step / 2;
        kb_revision *middle = commit_at(line, index);
        if (middle->skipped) {
            continue;
        }
        *first_half = kb_revision_build(&self->project, middle, self->error)
                          ? glance(self, commit_at(line, low), middle, wanted, self->error)
                          : NULL;
        if (*first_half && has_times(self, wanted, *first_half, self->error)) {
            return index;
        }
        cJSON_Delete(*first_half);
        self->failed = self->error->exit != KB_EXIT_USAGE;
        if (!self->failed) {
            skip(self, middle, self->error->message);
        }
    }
    return low;
}

/* The last commit of a stretch, with the one before the stretch, and the changes, which it takes over. */
static cJSON *add_finding(cJSON *list, const path *line, size_t low, size_t high, cJSON *changes) {
    cJSON *finding = cJSON_Duplicate(commit_at(line, high)->about, true);
    cJSON_AddItemToArray(list, finding);
    kb_json_add_copy(finding, "against", commit_at(line, low)->about);
    cJSON_AddNumberToObject(finding, "commits", (double)(high - low));
    kb_json_add_text(finding, "verdict", text(changes->child, "verdict"));
    kb_json_add_ratio(finding, kb_json_ratio(changes->child));
    cJSON_AddItemToObject(finding, "changes", changes);
    return finding;
}

/* Races two commits off the path, and searches between them. */
static void search_aside(kb_search *self, kb_revision *start, kb_revision *end, const cJSON *wanted) {
    kb_error ignored;
    if (start != end && kb_revision_build(&self->project, start, &ignored) &&
        kb_revision_build(&self->project, end, &ignored)) {
        cJSON *changes = glance(self, start, end, wanted, &ignored);
        kb_search_range(self, start, end, has_times(self, wanted, changes, &ignored) ? changes : NULL);
        cJSON_Delete(changes);
    }
}

/* Whether the change was made on a branch that the commit merged, and not by merging it. */
static bool search_branches(kb_search *self, const kb_revision *parent, const kb_revision *merge,
                            const cJSON *wanted) {
    const int culprits = cJSON_GetArraySize(self->culprits), slopes = cJSON_GetArraySize(self->slopes);
    char *name = kb_format("%s^@", merge->id);
    kb_strings parents = {0};
    kb_git_lines(KB_GIT(NULL, "rev-parse", name), &parents);
    for (size_t i = 0; i < parents.count && !self->failed; i++) {
        char *fork = KB_GIT(NULL, "merge-base", parent->id, parents.items[i]);
        kb_revision *tip = kb_project_commit(&self->project, parents.items[i]);
        search_aside(self, fork ? kb_project_commit(&self->project, fork) : tip, tip, wanted);
        free(fork);
    }
    kb_strings_free(&parents);
    free(name);
    for (cJSON *inner = cJSON_GetArrayItem(self->culprits, culprits); inner; inner = inner->next) {
        cJSON_DeleteItemFromObject(inner, "merged_by");
        kb_json_add_copy(inner, "merged_by", merge->about);
    }
    return cJSON_GetArraySize(self->culprits) > culprits || cJSON_GetArraySize(self->slopes) > slopes;
}

/* A fresh race, since the one that led here may have been chosen for its noise. */
static void confirm(const path *line, size_t low, size_t high, const cJSON *wanted) {
    kb_search *self = line->search;
    const kb_revision *parent = commit_at(line, low), *commit = commit_at(line, high);
    for (const cJSON *known = self->culprits->child; known; known = known->next) {
        if (strcmp(text(known, "commit"), commit->id) == 0) {
            line->stops[high].explained = high - low;
            return;
        }
    }
    kb_note("confirming %s against %s", kb_commit_name(commit->about).text,
            kb_commit_name(parent->about).text);
    cJSON *all = race_again(line, low, high, wanted);
    const grade found = worst(self, all);
    cJSON *changes = graded(self, all, found >= SLOWER ? SLOWER : SUSPECT, WRONG);
    cJSON_Delete(all);
    line->stops[high] = (stop){found >= RISEN, found >= SLOWER ? high - low : 0};
    if (found < SUSPECT ||
        (found >= SLOWER && high == low + 1 && search_branches(self, parent, commit, changes))) {
        cJSON_Delete(changes);
        return;
    }
    cJSON *finding = add_finding(found >= SLOWER ? self->culprits : self->suspects, line, low, high, changes);
    kb_json_add_strings(finding, "or", &(kb_strings){line->ids.items + low + 1, high - low - 1});
}

/* `changes` are those between the ends. */
static void halve(const path *line, size_t low, size_t high, const cJSON *changes) {
    kb_search *self = line->search;
    cJSON *wanted = graded(self, changes, LIKELY, WRONG), *first = NULL;
    const size_t middle = wanted->child ? find_middle(line, low, high, wanted, &first) : low;
    if (middle > low) {
        kb_note("halving %zu commits at %s", high - low, kb_commit_name(commit_at(line, middle)->about).text);
        cJSON *second = glance(self, commit_at(line, middle), commit_at(line, high), wanted, self->error);
        self->failed = !second;
        halve(line, low, middle, first);
        halve(line, middle, high, second);
        cJSON_Delete(second);
        cJSON_Delete(first);
    } else if (worst(self, wanted) >= SUSPECT && !self->failed) {
        confirm(line, low, high, wanted);
    } else {
        for (size_t i = low + 1; i <= high; i++) {
            line->stops[i].rose = worst(self, changes) >= RISEN;
        }
    }
    cJSON_Delete(wanted);
}

static bool add_slope(const path *line, size_t low, size_t high, const cJSON *wanted) {
    cJSON *all = high > low + 1 ? race_again(line, low, high, wanted) : NULL;
    const bool found = worst(line->search, all) == SLOWER;
    if (found) {
        add_finding(line->search->slopes, line, low, high, graded(line->search, all, SLOWER, SLOWER));
    }
    cJSON_Delete(all);
    return found;
}

/* What is left between two steps. It is narrowed to where the time rose, if that shows it too. */
static void find_slope(const path *line, size_t low, size_t high, const cJSON *wanted) {
    size_t first = low, last = high;
    while (first < last && !line->stops[first + 1].rose) {
        first++;
    }
    while (last > first && !line->stops[last].rose) {
        last--;
    }
    if (!add_slope(line, first, last, wanted) && (first > low || last < high)) {
        add_slope(line, low, high, wanted);
    }
}

bool kb_search_range(kb_search *search, kb_revision *good, kb_revision *bad, const cJSON *changes) {
    if (worst(search, changes) < SUSPECT) {
        return false;
    }
    path line = {search, kb_git_path(good->id, bad->id), NULL};
    const size_t last = line.ids.count - 1;
    line.stops = kb_alloc(line.ids.count, sizeof *line.stops);
    cJSON *wanted = graded(search, changes, SUSPECT, WRONG),
          *slower = graded(search, changes, SUSPECT, SLOWER);
    halve(&line, 0, last, wanted);
    for (size_t start = 0, end = 1; end <= last && slower->child; end++) {
        if (line.stops[end].explained || end == last) {
            find_slope(&line, start, end - line.stops[end].explained, slower);
            start = end;
        }
    }
    cJSON_Delete(slower);
    cJSON_Delete(wanted);
    free(line.stops);
    kb_strings_free(&line.ids);
    return true;
}

void kb_search_after_reverts(kb_search *search, kb_revision *bad) {
    for (cJSON *culprit = search->culprits->child; culprit && !search->failed; culprit = culprit->next) {
        char *words = kb_format("--grep=This reverts commit %s", text(culprit, "commit"));
        char *range = kb_format("%s..%s", text(culprit, "commit"), bad->id);
        char *id = KB_GIT(NULL, "rev-list", "-1", "--ancestry-path", "--fixed-strings", words, range, "--");
        if (id && *id) {
            kb_revision *revert = kb_project_commit(&search->project, id);
            kb_json_add_copy(culprit, "reverted_by", revert->about);
            search_aside(search, revert, bad, kb_json_get(culprit, "changes"));
        }
        free(id);
        free(range);
        free(words);
    }
}
