#include "analysis/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"

static const char *id_of(const cJSON *side) {
    return kb_json_string(side, "commit", "");
}

static int by_rank(const void *left, const void *right) {
    const kb_recorded_commit *a = left, *b = right;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static int by_date(const void *left, const void *right) {
    const kb_recorded_commit *a = left, *b = right;
    const int order = strcmp(kb_json_string(a->about, "date", ""), kb_json_string(b->about, "date", ""));
    return order ? order : by_rank(left, right);
}

static void add_commit(kb_timeline *self, const kb_group *sides, size_t rank) {
    if (sides) {
        KB_APPEND(self->commits, self->count,
                  (kb_recorded_commit){sides->key.parts[0], sides->members[sides->count - 1], rank});
    }
}

/* The races of two commits that are both on the branch. */
static void choose_races(kb_timeline *self, const kb_stored *stored, const kb_strings *branch) {
    kb_groups on = {0};
    for (size_t i = 0; i < branch->count; i++) {
        kb_groups_add(&on, KB_KEY(branch->items[i]), NULL);
    }
    for (size_t i = 0; i < stored->comparison_count; i++) {
        const kb_comparison *race = &stored->comparisons[i];
        const char *from = id_of(race->old_side), *to = id_of(race->new_side);
        if (kb_json_flag(race->new_side, "dirty")) {
            self->dirty++;
        } else if (branch->count && !(kb_groups_find(&on, KB_KEY(from)) && kb_groups_find(&on, KB_KEY(to)))) {
            self->foreign++;
        } else if (*from && *to && strcmp(from, to) != 0) {
            KB_APPEND(self->races, self->race_count, (kb_recorded_race){.comparison = race});
        }
    }
    kb_groups_free(&on);
}

static size_t place_of(const kb_timeline *self, const kb_groups *places, const cJSON *side) {
    return (size_t)((const kb_recorded_commit *)*kb_groups_find(places, KB_KEY(id_of(side)))->members -
                    self->commits);
}

kb_timeline kb_timeline_of(const kb_stored *stored, const kb_strings *branch) {
    kb_timeline self = {0};
    kb_groups sides = {0}, places = {0};
    choose_races(&self, stored, branch);
    for (size_t i = 0; i < self.race_count; i++) {
        const kb_comparison *race = self.races[i].comparison;
        kb_groups_add(&sides, KB_KEY(id_of(race->old_side)), race->old_side);
        kb_groups_add(&sides, KB_KEY(id_of(race->new_side)), race->new_side);
    }
    for (size_t i = 0; i < (branch->count ? branch->count : sides.count); i++) {
        add_commit(&self, branch->count ? kb_groups_find(&sides, KB_KEY(branch->items[i])) : sides.items[i],
                   i);
    }
    if (branch->count == 0 && self.count) {
        qsort(self.commits, self.count, sizeof *self.commits, by_date);
    }
    for (size_t i = 0; i < self.count; i++) {
        kb_groups_add(&places, KB_KEY(self.commits[i].id), &self.commits[i]);
    }
    for (size_t i = 0; i < self.race_count; i++) {
        self.races[i].from = place_of(&self, &places, self.races[i].comparison->old_side);
        self.races[i].to = place_of(&self, &places, self.races[i].comparison->new_side);
    }
    self.misses_end = branch->count && self.count && self.commits[self.count - 1].rank + 1 < branch->count;
    kb_groups_free(&places);
    kb_groups_free(&sides);
    return self;
}

void kb_timeline_free(kb_timeline *timeline) {
    free(timeline->commits);
    free(timeline->races);
}

static bool goes_by(const kb_recorded_commit *commit, const char *name) {
    kb_strings tags = {0};
    kb_json_read_strings(commit->about, "tags", &tags);
    const bool named = kb_strings_contain(&tags, name) ||
                       (strlen(name) >= 4 && strncmp(commit->id, name, strlen(name)) == 0);
    kb_strings_free(&tags);
    return named;
}

bool kb_timeline_start_at(kb_timeline *timeline, const char *name, const char *id, const kb_strings *branch,
                          kb_error *error) {
    size_t rank = 0;
    while (id && rank < branch->count && strcmp(branch->items[rank], id) != 0) {
        rank++;
    }
    const bool in_branch = id && rank < branch->count;
    bool found = false;
    for (size_t i = 0; i < timeline->count; i++) {
        if (in_branch ? timeline->commits[i].rank <= rank : goes_by(&timeline->commits[i], id ? id : name)) {
            timeline->start = i;
            found = true;
        }
    }
    timeline->misses_start = in_branch && timeline->commits[timeline->start].rank != rank;
    return found || in_branch ||
           KB_FAIL(error, KB_EXIT_USAGE, "--since: \"%s\" is no commit of this branch, nor a recorded tag",
                   name);
}

bool kb_timeline_links(const kb_timeline *timeline, const char *from, const char *to, size_t most) {
    /* One more than the number of races from `from`, or 0. */
    size_t *reached = kb_alloc(timeline->count + 1, sizeof *reached), goal = timeline->count;
    for (size_t i = 0; i < timeline->count; i++) {
        reached[i] = strcmp(timeline->commits[i].id, from) == 0;
        goal = strcmp(timeline->commits[i].id, to) == 0 ? i : goal;
    }
    for (size_t round = 1; round <= most; round++) {
        for (const kb_recorded_race *race = timeline->races; race < timeline->races + timeline->race_count;
             race++) {
            reached[race->to] += !reached[race->to] && reached[race->from] == round ? round + 1 : 0;
            reached[race->from] += !reached[race->from] && reached[race->to] == round ? round + 1 : 0;
        }
    }
    const bool linked = reached[goal];
    free(reached);
    return linked;
}
