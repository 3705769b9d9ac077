#include "analysis/history.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/levels.h"
#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"

/* A stored interval is taken for one of 95%, though it is wider, so as to hold together with its run's
 * others. */
static const double Z = 1.96, LEAST_ERROR = 1e-5;

typedef struct measurement {
    const kb_recorded_race *race;
    const kb_change *change;
} measurement;

/* One variant on one case. Its points are the commits that it was measured at. Those before the `first` only
 * help to join the others. */
typedef struct series {
    size_t *commits, count, first; /* of each point */
    size_t *points;                /* of each commit, plus 1; or 0 */
    kb_link *links;
    size_t link_count;
    bool *gap, *accepted; /* before each point, and the change to it */
    kb_level_of *levels;
} series;

static size_t root_of(size_t *parents, size_t point) {
    while (parents[point] != point) {
        point = parents[point] = parents[parents[point]];
    }
    return point;
}

/* Where no races join a point to the one before it, nothing is known, and the line goes on level. From the
 * last back, so that no guess before the first point hides a gap after it. */
static void bridge_gaps(series *self) {
    size_t *parents = kb_alloc(self->count, sizeof *parents);
    for (size_t i = 0; i < self->count; i++) {
        parents[i] = i;
    }
    for (size_t i = 0; i < self->link_count; i++) {
        parents[root_of(parents, self->links[i].from)] = root_of(parents, self->links[i].to);
    }
    for (size_t i = self->count; i-- > 1;) {
        if (root_of(parents, i) != root_of(parents, i - 1)) {
            parents[root_of(parents, i)] = root_of(parents, i - 1);
            self->gap[i] = true;
            KB_APPEND(self->links, self->link_count, (kb_link){i - 1, i, 0, LEAST_ERROR * LEAST_ERROR});
        }
    }
    free(parents);
}

/* The interval of a `same` is cut at the threshold, so the wider half counts. */
static kb_link link_of(const series *self, const measurement *one) {
    const kb_interval ratio = one->change ? one->change->ratio : (kb_interval){1, 1, 1};
    const double error = fmax(log(ratio.high / ratio.middle), log(ratio.middle / ratio.low)) / Z;
    return (kb_link){self->points[one->race->from] - 1, self->points[one->race->to] - 1, log(ratio.middle),
                     pow(fmax(error, LEAST_ERROR), 2)};
}

static series series_of(const kb_timeline *timeline, const kb_group *measurements) {
    const size_t most = timeline->count;
    series self = {.commits = kb_alloc(most, sizeof(size_t)),
                   .points = kb_alloc(most, sizeof(size_t)),
                   .gap = kb_alloc(most, sizeof(bool)),
                   .accepted = kb_alloc(most, sizeof(bool))};
    for (size_t i = 0; i < measurements->count; i++) {
        const measurement *one = measurements->members[i];
        self.points[one->race->from] = self.points[one->race->to] = 1;
    }
    for (size_t commit = 0; commit < most; commit++) {
        if (self.points[commit]) {
            self.commits[self.count++] = commit;
            self.points[commit] = self.count;
            self.first += commit < timeline->start;
        }
    }
    for (size_t i = 0; i < measurements->count; i++) {
        const measurement *one = measurements->members[i];
        const kb_link link = link_of(&self, one);
        KB_APPEND(self.links, self.link_count, link);
        self.accepted[link.to] |= one->change && one->change->accepted;
    }
    bridge_gaps(&self);
    self.levels = kb_levels_fit(self.links, self.link_count, self.count, self.first);
    return self;
}

static void free_series(series *self) {
    free(self->commits);
    free(self->points);
    free(self->links);
    free(self->gap);
    free(self->accepted);
    free(self->levels);
}

/* To a thousandth of a percent, which keeps a long history small. */
static double ratio_of(double level) {
    return round(exp(level) * 1e5) / 1e5;
}

static kb_interval interval_of(double level, double variance) {
    const double half = Z * sqrt(variance);
    return (kb_interval){ratio_of(level), ratio_of(level - half), ratio_of(level + half)};
}

static void add_points(cJSON *json, const series *self, size_t start) {
    cJSON *points = cJSON_AddArrayToObject(json, "points"), *gaps = cJSON_AddArrayToObject(json, "gaps");
    for (size_t i = self->first; i < self->count; i++) {
        const kb_interval ratio = interval_of(self->levels[i].level, self->levels[i].variance);
        const double at = (double)(self->commits[i] - start);
        cJSON_AddItemToArray(points,
                             cJSON_CreateDoubleArray((double[]){at, ratio.middle, ratio.low, ratio.high}, 4));
        if (self->gap[i] && i > self->first) {
            cJSON_AddItemToArray(gaps, cJSON_CreateNumber(at));
        }
    }
}

static kb_verdict verdict_of(kb_interval ratio, double threshold_percent) {
    const double limit = 1 + threshold_percent / 100;
    return ratio.low > limit        ? KB_VERDICT_SLOWER
           : ratio.high < 1 / limit ? KB_VERDICT_FASTER
           : ratio.high > limit     ? KB_VERDICT_UNSURE
                                    : KB_VERDICT_SAME;
}

static bool has_moved(kb_interval ratio, double threshold_percent) {
    const kb_verdict verdict = verdict_of(ratio, threshold_percent);
    return verdict == KB_VERDICT_SLOWER || verdict == KB_VERDICT_FASTER;
}

/* A step is what a gate would have called a change, and creep is the rest of the drift. Returns the drift
 * without the steps that were accepted. */
static kb_interval add_changes(cJSON *json, const series *self, size_t start, double step_percent) {
    const kb_level_of drift = self->levels[self->count - 1];
    kb_level_of creep = drift, unaccepted = drift;
    cJSON *steps = cJSON_AddArrayToObject(json, "steps");
    for (size_t i = self->first + 1; i < self->count; i++) {
        const double rise = self->levels[i].level - self->levels[i - 1].level,
                     variance = self->levels[i].step_variance;
        if (has_moved(interval_of(rise, variance), self->accepted[i] ? 0 : step_percent)) {
            cJSON *step = kb_json_append_object(steps);
            cJSON_AddNumberToObject(step, "at", (double)(self->commits[i] - start));
            cJSON_AddNumberToObject(step, "after", (double)(self->commits[i - 1] - start));
            kb_json_add_ratio(step, interval_of(rise, variance));
            cJSON_AddBoolToObject(step, "accepted", self->accepted[i]);
            /* At most this, unless another route measures the step apart from the drift. */
            creep = (kb_level_of){creep.level - rise, creep.variance + variance, 0};
            unaccepted.level -= self->accepted[i] ? rise : 0;
        }
    }
    kb_json_add_ratio(cJSON_AddObjectToObject(json, "drift"), interval_of(drift.level, drift.variance));
    if (has_moved(interval_of(creep.level, creep.variance), step_percent)) {
        kb_json_add_ratio(cJSON_AddObjectToObject(json, "creep"), interval_of(creep.level, creep.variance));
    }
    return interval_of(unaccepted.level, unaccepted.variance);
}

typedef struct tally {
    size_t series, slower, suspects, gapped;
} tally;

static void add_series(cJSON *history, const kb_timeline *timeline, const kb_group *measurements,
                       tally *counts) {
    const double threshold = kb_json_number(history, "threshold_percent", 0);
    series self = series_of(timeline, measurements);
    if (self.count > self.first + 1) {
        const kb_change *last = ((const measurement *)measurements->members[measurements->count - 1])->change;
        cJSON *json = kb_json_append_object(cJSON_GetObjectItem(history, "series"));
        kb_json_add_text(json, "case", last->case_id);
        kb_json_add_text(json, "name", last->name);
        kb_json_add_text(json, "variant", last->variant);
        const kb_interval drift =
            add_changes(json, &self, timeline->start, kb_json_number(history, "step_percent", 0));
        const kb_verdict verdict = verdict_of(drift, threshold);
        kb_json_add_text(json, "verdict", threshold > 0 ? kb_verdict_name(verdict) : NULL);
        add_points(json, &self, timeline->start);
        counts->series++;
        counts->slower += verdict == KB_VERDICT_SLOWER;
        counts->suspects += verdict == KB_VERDICT_UNSURE && drift.middle > 1 + threshold / 100;
        counts->gapped +=
            kb_json_get(json, "gaps")->child || self.commits[self.count - 1] + 1 < timeline->count;
    }
    free_series(&self);
}

static bool is_timed(const kb_change *change) {
    return !change->of_prepare && change->ratio.low > 0 && isfinite(change->ratio.high) &&
           change->ratio.middle > 0 && isfinite(change->ratio.middle);
}

static tally add_all_series(cJSON *history, const kb_timeline *timeline) {
    measurement *all = NULL;
    size_t count = 0;
    for (const kb_recorded_race *race = timeline->races; race < timeline->races + timeline->race_count;
         race++) {
        for (size_t i = 0; i < race->comparison->change_count; i++) {
            if (is_timed(&race->comparison->changes[i])) {
                KB_APPEND(all, count, (measurement){race, &race->comparison->changes[i]});
            }
        }
    }
    kb_groups groups = {0};
    for (size_t i = 0; i < count; i++) {
        kb_groups_add(&groups, KB_KEY(all[i].change->case_id, all[i].change->variant), &all[i]);
    }
    tally counts = {0};
    cJSON_AddArrayToObject(history, "series");
    for (size_t i = 0; i < groups.count; i++) {
        add_series(history, timeline, groups.items[i], &counts);
    }
    kb_groups_free(&groups);
    free(all);
    return counts;
}

/* The last commit that no races at all join to the one before it, or 0. */
static size_t find_gap(const kb_timeline *timeline) {
    measurement *all = kb_alloc(timeline->race_count, sizeof *all);
    kb_group races = {0};
    for (size_t i = 0; i < timeline->race_count; i++) {
        all[i].race = &timeline->races[i];
        KB_APPEND(races.members, races.count, &all[i]);
    }
    series self = series_of(timeline, &races);
    size_t gap = 0;
    for (size_t i = self.first + 1; i < self.count; i++) {
        gap = self.gap[i] ? self.commits[i] : gap;
    }
    free_series(&self);
    free(races.members);
    free(all);
    return gap;
}

static void add_commits(cJSON *history, const kb_timeline *timeline) {
    static const char *const keys[] = {"commit", "date", "subject", "tags"};
    cJSON *commits = cJSON_AddArrayToObject(history, "commits");
    for (size_t i = timeline->start; i < timeline->count; i++) {
        cJSON *commit = kb_json_append_object(commits);
        for (size_t k = 0; k < KB_COUNT(keys); k++) {
            kb_json_add_copy(commit, keys[k], kb_json_get(timeline->commits[i].about, keys[k]));
        }
    }
    kb_strings machines = {0};
    for (size_t i = 0; i < timeline->race_count; i++) {
        kb_strings_add_once(&machines,
                            kb_json_string(timeline->races[i].comparison->machine, "cpu", "unknown"));
    }
    kb_json_add_strings(history, "cpus", &machines);
    kb_strings_free(&machines);
}

static void note_left_out(kb_strings *notes, size_t count, const char *what) {
    if (count) {
        KB_APPEND(notes->items, notes->count,
                  kb_format("left out %zu race%s %s", count, kb_plural((double)count), what));
    }
}

/* Why a drift may be unseen, allocated; or NULL. */
static char *blind_spot(const kb_timeline *timeline) {
    const size_t gap = find_gap(timeline);
    if (timeline->misses_start) {
        return kb_copy("no run has the commit of --since; gate against it with --record");
    }
    if (timeline->misses_end) {
        return kb_format("the commits after %.7s have no run yet", timeline->commits[timeline->count - 1].id);
    }
    return gap ? kb_format("no race joins %.7s to the commits before it; to do so, gate %.7s with --record",
                           timeline->commits[gap].id, timeline->commits[timeline->start].id)
               : NULL;
}

static kb_exit add_outcome(cJSON *history, tally counts, const char *blind) {
    const double threshold = kb_json_number(history, "threshold_percent", 0);
    const size_t count = counts.slower ? counts.slower : counts.suspects;
    const char *how = counts.slower ? "drifted" : "may have drifted";
    char *detail =
        count   ? kb_format("%zu of %zu %s more than %g%% slower", count, counts.series, how, threshold)
        : blind ? kb_copy("part of the history was never measured")
                : kb_format("nothing drifted more than %g%% slower", threshold);
    kb_json_add_text(history, "outcome",
                     counts.slower    ? "Failed"
                     : count || blind ? "Inconclusive"
                                      : "Passed");
    kb_json_add_text(history, "detail", detail);
    free(detail);
    return counts.slower ? KB_EXIT_FAILED : count || blind ? KB_EXIT_MACHINE : KB_EXIT_OK;
}

cJSON *kb_history_json(const kb_timeline *timeline, double threshold_percent, kb_strings *notes,
                       kb_exit *exit) {
    cJSON *history = cJSON_CreateObject();
    kb_json_add_text(history, "format", "kbench-history");
    cJSON_AddNumberToObject(history, "version", KB_FORMAT_VERSION);
    if (threshold_percent > 0) {
        cJSON_AddNumberToObject(history, "threshold_percent", threshold_percent);
    }
    const double gates = timeline->races[timeline->race_count - 1].comparison->threshold_percent;
    cJSON_AddNumberToObject(history, "step_percent", gates > 0 ? gates : 2);
    add_commits(history, timeline);
    const tally counts = add_all_series(history, timeline);
    char *blind = blind_spot(timeline);
    if (!blind && counts.series == 0 && timeline->start + 1 < timeline->count) {
        blind = kb_copy("no variant was timed at two of these commits");
    }
    *exit = threshold_percent > 0 ? add_outcome(history, counts, blind) : KB_EXIT_OK;
    note_left_out(notes, timeline->dirty, "of uncommitted changes");
    note_left_out(notes, timeline->foreign, "of commits that aren't on this branch");
    if (blind) {
        KB_APPEND(notes->items, notes->count, blind);
    } else if (counts.gapped) {
        KB_APPEND(notes->items, notes->count,
                  kb_format("%zu of the lines have gaps or end early, and a change there is unseen",
                            counts.gapped));
    }
    kb_json_add_strings(history, "notes", notes);
    return history;
}
