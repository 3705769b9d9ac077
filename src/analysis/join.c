/* Decides which documents are shards of one run. */
#include "analysis/join.h"

#include <stdlib.h>
#include <string.h>

#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"
#include "format/formats.h"
#include "model/coverage.h"

typedef struct shard_set {
    kb_stored_shard *pieces;
    size_t count;
    bool sharded; /* otherwise it is one whole document */
} shard_set;

typedef struct shard_sets {
    shard_set *items;
    size_t count;
} shard_sets;

/* The first difference that keeps two shards apart, with the option that would override it; or NULL. */
static char *obstacle(const kb_stored_shard *first, const kb_stored_shard *second,
                      const kb_joining *joining) {
    static const char *const hints[KB_ASPECT_COUNT] = {"", "; --allow-different-build joins them anyway",
                                                       "; --allow-different-cpu joins them anyway"};
    /* Another architecture means another build too, but the CPU is the better reason. */
    static const kb_aspect order[] = {KB_ASPECT_RUN, KB_ASPECT_MACHINE, KB_ASPECT_BUILD};
    for (size_t i = 0; i < KB_COUNT(order); i++) {
        char *difference =
            joining->allowed[order[i]] ? NULL : kb_stored_shard_difference(first, second, order[i]);
        if (difference) {
            char *text = kb_format("%s%s", difference, hints[order[i]]);
            free(difference);
            return text;
        }
    }
    return NULL;
}

static bool belongs(const shard_set *set, const kb_stored_shard *piece, const kb_joining *joining) {
    char *why_not = set->sharded ? obstacle(set->pieces, piece, joining) : NULL;
    const bool fits = set->sharded && !why_not;
    free(why_not);
    return fits;
}

static void add_piece(shard_sets *sets, kb_stored_shard piece, const kb_joining *joining) {
    const bool sharded = kb_shard_is_partial(*piece.shard);
    size_t at = sharded ? 0 : sets->count;
    while (at < sets->count && !belongs(&sets->items[at], &piece, joining)) {
        at++;
    }
    if (at == sets->count) {
        KB_APPEND(sets->items, sets->count, (shard_set){.sharded = sharded});
    }
    KB_APPEND(sets->items[at].pieces, sets->items[at].count, piece);
}

static size_t lowest_index(const kb_stored_shard *piece) {
    const cJSON *parts = kb_json_get(*piece->shard, "parts");
    return (size_t)kb_json_whole(*piece->shard, "index", parts ? kb_json_whole(parts->child, "index", 0) : 0);
}

static const char *label_of(const kb_stored_shard *piece) {
    return kb_json_string(piece->machine, "label", "");
}

static bool has_every_shard(const kb_group *pieces) {
    const size_t count =
        (size_t)kb_json_whole(*((const kb_stored_shard *)pieces->members[0])->shard, "count", 0);
    bool *seen = kb_alloc(count + 1, sizeof *seen);
    for (size_t i = 0; i < pieces->count; i++) {
        seen[lowest_index(pieces->members[i])] = true;
    }
    const bool all = !memchr(seen + 1, false, count);
    free(seen);
    return all;
}

/* Labels are mostly the nodes of one run. But where several have every shard, each is a machine that made a
 * run of its own. Adds the resulting sets, and frees `set`. */
static void split_by_label(shard_set set, shard_sets *sets) {
    kb_groups labels = {0};
    for (size_t i = 0; set.sharded && i < set.count; i++) {
        kb_groups_add(&labels, KB_KEY(label_of(&set.pieces[i])), &set.pieces[i]);
    }
    size_t runs = 0;
    for (size_t i = 0; i < labels.count; i++) {
        runs += has_every_shard(labels.items[i]);
    }
    for (size_t i = 0; runs > 1 && i < labels.count; i++) {
        shard_set own = {.sharded = true};
        for (size_t m = 0; m < labels.items[i]->count; m++) {
            KB_APPEND(own.pieces, own.count, *(const kb_stored_shard *)labels.items[i]->members[m]);
        }
        KB_APPEND(sets->items, sets->count, own);
    }
    if (runs > 1) {
        free(set.pieces);
    } else {
        KB_APPEND(sets->items, sets->count, set);
    }
    kb_groups_free(&labels);
}

static const void *document_of(const kb_stored_shard *piece) {
    return piece->report ? (const void *)piece->report : (const void *)piece->comparison;
}

/* Documents lie in one array, in the order that they were given. */
static int by_index(const void *left, const void *right) {
    const size_t a = lowest_index(left), b = lowest_index(right);
    return a != b ? (a > b) - (a < b)
                  : (document_of(left) > document_of(right)) - (document_of(left) < document_of(right));
}

static shard_sets sort_into_sets(kb_stored *stored, const kb_joining *joining) {
    shard_sets alike = {0}, sets = {0};
    for (size_t i = 0; i < stored->comparison_count; i++) {
        add_piece(&alike, kb_stored_shard_of_comparison(&stored->comparisons[i]), joining);
    }
    for (size_t i = 0; i < stored->report_count; i++) {
        add_piece(&alike, kb_stored_shard_of_report(&stored->reports[i]), joining);
    }
    for (size_t i = 0; i < alike.count; i++) {
        qsort(alike.items[i].pieces, alike.items[i].count, sizeof(kb_stored_shard), by_index);
        split_by_label(alike.items[i], &sets);
    }
    free(alike.items);
    return sets;
}

static bool lacks_shards(const shard_set *set) {
    return cJSON_GetArraySize(kb_json_get(*set->pieces->shard, "missing")) > 0;
}

/* Where both have every shard, nobody meant them to be one run. */
static void note_obstacles(const shard_sets *sets, kb_joining *joining) {
    const shard_set *previous = NULL;
    for (size_t i = 0; i < sets->count; i++) {
        const shard_set *set = &sets->items[i];
        if (!set->sharded) {
            continue;
        }
        char *why = previous && (lacks_shards(previous) || lacks_shards(set))
                        ? obstacle(previous->pieces, set->pieces, joining)
                        : NULL;
        if (why) {
            char *note = kb_format("some shards were not joined: %s", why);
            kb_strings_add_once(&joining->notes, note);
            free(note);
        }
        free(why);
        previous = set;
    }
}

static char *as_json(const kb_stored_shard *piece) {
    const kb_documents documents = {.reports = piece->report,
                                    .report_count = piece->report != NULL,
                                    .comparisons = piece->comparison,
                                    .comparison_count = piece->comparison != NULL};
    kb_text text;
    kb_write_json(kb_text_open(&text), &documents);
    return kb_text_close(&text);
}

/* `kbench report *.json` often meets the joined report beside its shards. */
static bool was_given_whole(const kb_stored_shard *joined, const shard_sets *sets) {
    char *own = NULL;
    bool given = false;
    for (size_t i = 0; i < sets->count && !given; i++) {
        if (!sets->items[i].sharded) {
            char *other = as_json(sets->items[i].pieces);
            own = own ? own : as_json(joined);
            given = strcmp(own, other) == 0;
            free(other);
        }
    }
    free(own);
    return given;
}

/* What one host finished alone is as if it had never been sharded. */
static void forget_shards(const kb_stored_shard *joined) {
    kb_strings labels = kb_shard_values(*joined->shard, "label");
    if (*joined->complete && labels.count == 1 && !kb_json_get(*joined->shard, "mixed")) {
        cJSON_Delete(*joined->shard);
        *joined->shard = NULL;
    }
    kb_strings_free(&labels);
}

static void move_into(kb_stored *stored, const kb_stored_shard *piece) {
    if (piece->report) {
        KB_APPEND(stored->reports, stored->report_count, *piece->report);
        *piece->report = (kb_report){0};
    } else {
        KB_APPEND(stored->comparisons, stored->comparison_count, *piece->comparison);
        *piece->comparison = (kb_comparison){0};
    }
}

void kb_join(kb_stored *stored, kb_joining *joining) {
    shard_sets sets = sort_into_sets(stored, joining);
    for (size_t i = 0; i < sets.count; i++) {
        if (sets.items[i].sharded) {
            kb_merge_shards(sets.items[i].pieces, sets.items[i].count, joining);
        }
    }
    note_obstacles(&sets, joining);
    for (size_t i = 0; i < sets.count; i++) {
        if (sets.items[i].sharded) {
            forget_shards(sets.items[i].pieces);
            sets.items[i].count = was_given_whole(sets.items[i].pieces, &sets) ? 0 : 1;
        }
    }
    kb_stored joined = {0};
    for (size_t i = 0; i < sets.count; i++) {
        if (sets.items[i].count) {
            move_into(&joined, sets.items[i].pieces);
        }
        free(sets.items[i].pieces);
    }
    free(sets.items);
    kb_stored_free(stored);
    *stored = joined;
}

void kb_joining_free(kb_joining *joining) {
    kb_strings_free(&joining->notes);
    free(joining->idle);
}
