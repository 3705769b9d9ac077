/* Puts the results or verdicts of a run's shards in case order, each case once. */
#include <stdlib.h>

#include "analysis/join.h"
#include "analysis/outcome.h"
#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"

/* A result or a verdict. */
typedef struct finding {
    size_t case_index, piece, position;
    bool failed, erred;
} finding;

typedef struct findings {
    finding *items;
    size_t count;
} findings;

static int order_of(size_t a, size_t b) {
    return (a > b) - (a < b);
}

static int by_case(const void *left, const void *right) {
    const finding *a = left, *b = right;
    if (a->case_index != b->case_index) {
        return order_of(a->case_index, b->case_index);
    }
    return a->piece != b->piece ? order_of(a->piece, b->piece) : order_of(a->position, b->position);
}

static void add_findings(findings *all, const kb_stored_shard *piece, size_t index) {
    const bool strict = kb_json_flag(piece->options, "strict");
    for (size_t i = 0; piece->report && i < piece->report->result_count; i++) {
        const kb_result *result = &piece->report->results[i];
        KB_APPEND(all->items, all->count,
                  (finding){result->case_index, index, i, kb_result_exit(result, strict) == KB_EXIT_FAILED,
                            result->status == KB_STATUS_ERROR});
    }
    for (size_t i = 0; piece->comparison && i < piece->comparison->change_count; i++) {
        const kb_change *change = &piece->comparison->changes[i];
        KB_APPEND(all->items, all->count,
                  (finding){change->case_index, index, i, kb_change_fails(change, false),
                            kb_change_exit(change, piece->comparison) == KB_EXIT_MACHINE});
    }
}

/* Of the pieces that have the case at `start`, the one to believe. A second try never hides a failure, but
 * it replaces an error or a shard that was stopped. Among equals, the last wins. */
static size_t best_piece(const findings *all, size_t start, const kb_stored_shard *pieces) {
    const size_t case_index = all->items[start].case_index;
    size_t best = 0;
    int best_rank = -1;
    for (size_t i = start; i < all->count && all->items[i].case_index == case_index;) {
        const size_t piece = all->items[i].piece;
        bool failed = false, erred = false;
        for (; i < all->count && all->items[i].case_index == case_index && all->items[i].piece == piece;
             i++) {
            failed |= all->items[i].failed;
            erred |= all->items[i].erred;
        }
        const int rank = 4 * failed + 2 * !erred + *pieces[piece].complete;
        if (rank >= best_rank) {
            best = piece;
            best_rank = rank;
        }
    }
    return best;
}

static findings choose(const kb_stored_shard *pieces, size_t count) {
    findings all = {0}, chosen = {0};
    for (size_t i = 0; i < count; i++) {
        add_findings(&all, &pieces[i], i);
    }
    if (all.count) {
        qsort(all.items, all.count, sizeof *all.items, by_case);
    }
    for (size_t i = 0, best = 0; i < all.count; i++) {
        if (i == 0 || all.items[i].case_index != all.items[i - 1].case_index) {
            best = best_piece(&all, i, pieces);
        }
        if (all.items[i].piece == best) {
            KB_APPEND(chosen.items, chosen.count, all.items[i]);
        }
    }
    free(all.items);
    return chosen;
}

static void merge_results(const kb_stored_shard *pieces, const findings *chosen) {
    kb_report *joined = pieces->report, replaced = {0};
    kb_result *results = NULL;
    size_t count = 0;
    for (size_t i = 0; i < chosen->count; i++) {
        kb_result *result = &pieces[chosen->items[i].piece].report->results[chosen->items[i].position];
        KB_APPEND(results, count, *result);
        *result = kb_result_empty();
    }
    replaced.results = joined->results;
    replaced.result_count = joined->result_count;
    kb_report_free(&replaced);
    joined->results = results;
    joined->result_count = count;
}

static void merge_changes(const kb_stored_shard *pieces, const findings *chosen) {
    kb_comparison *joined = pieces->comparison, replaced = {0};
    kb_change *changes = NULL;
    size_t count = 0;
    for (size_t i = 0; i < chosen->count; i++) {
        kb_change *change = &pieces[chosen->items[i].piece].comparison->changes[chosen->items[i].position];
        KB_APPEND(changes, count, *change);
        *change = (kb_change){0};
    }
    replaced.changes = joined->changes;
    replaced.change_count = joined->change_count;
    kb_comparison_free(&replaced);
    joined->changes = changes;
    joined->change_count = count;
}

/* `member` is the offset of a list in a comparison. Every shard makes the remarks that are about the sides.
 */
static void merge_remarks(const kb_stored_shard *pieces, size_t count, size_t member) {
    kb_strings *joined = (kb_strings *)((char *)pieces->comparison + member);
    kb_groups known = {0};
    for (size_t i = 0; i < count; i++) {
        const kb_strings *own = (kb_strings *)((char *)pieces[i].comparison + member);
        for (size_t line = 0; line < own->count; line++) {
            if (i > 0 && !kb_groups_find(&known, KB_KEY(own->items[line]))) {
                kb_strings_add(joined, own->items[line]);
            }
            kb_groups_add(&known, KB_KEY(own->items[line]), own);
        }
    }
    kb_groups_free(&known);
}

void kb_merge_cases(const kb_stored_shard *pieces, size_t count) {
    findings chosen = choose(pieces, count);
    if (pieces->report) {
        merge_results(pieces, &chosen);
    } else {
        merge_changes(pieces, &chosen);
        merge_remarks(pieces, count, offsetof(kb_comparison, errors));
        merge_remarks(pieces, count, offsetof(kb_comparison, warnings));
        merge_remarks(pieces, count, offsetof(kb_comparison, notes));
    }
    free(chosen.items);
}
