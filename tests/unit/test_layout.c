/* Properties of layouts, windows and the placement, on seeded random tensors. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "family/calls.h"
#include "kbench/dtype.h"
#include "tensor/placement.h"

enum {
    TRIES = 400
};

/* Axes nest in a random order, each with no gap, a small one, or now and then one of whole pages. */
static kb_tensor random_tensor(kb_random *random, int64_t shortest) {
    kb_tensor tensor = {.name = "x",
                        .type = (kb_dtype)kb_random_below(random, KB_DTYPE_COUNT),
                        .access = KB_READ_WRITE,
                        .rank = (int)kb_random_below(random, 5)};
    int order[KB_MAX_RANK] = {0};
    for (int i = 0; i < tensor.rank; i++) {
        const int other = (int)kb_random_below(random, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    int64_t stride = 1;
    for (int i = 0; i < tensor.rank; i++) {
        const int64_t gap = kb_random_below(random, 6);
        const int64_t length = shortest + kb_random_below(random, tensor.rank <= 2 ? 80 : 5);
        stride += gap == 0 && i == tensor.rank - 1 ? 3 * kb_page_size() / (int64_t)kb_dtype_size(tensor.type)
                  : gap < 3                        ? gap
                                                   : 0;
        tensor.shape[order[i]] = length;
        tensor.strides[order[i]] = stride;
        stride *= length ? length : 1;
    }
    return tensor;
}

/* By the definition of strides. */
static int64_t offset_of(const kb_tensor *tensor, int64_t index) {
    int64_t offset = 0;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        offset += index % tensor->shape[axis] * tensor->strides[axis];
        index /= tensor->shape[axis];
    }
    return offset * (int64_t)kb_dtype_size(tensor->type);
}

/* None is 0. */
static char *random_bytes(kb_random *random, int64_t count) {
    char *bytes = kb_alloc((size_t)count, 1);
    for (int64_t i = 0; i < count; i++) {
        bytes[i] = (char)(kb_random_next(random) | 1);
    }
    return bytes;
}

static void runs_hold_every_element_and_nothing_else(void **state) {
    (void)state;
    kb_random random = {1, 0};
    for (int attempt = 0; attempt < TRIES; attempt++) {
        const kb_tensor tensor = random_tensor(&random, 0);
        const kb_runs runs = kb_runs_of(&tensor);
        const int64_t size = (int64_t)kb_dtype_size(tensor.type), count = kb_tensor_elements(&tensor);
        assert_int_equal(runs.count * runs.bytes, count * size);
        assert_int_equal(runs.span, count ? offset_of(&tensor, count - 1) + size : 0);
        for (int64_t run = 1; run < runs.count; run++) {
            assert_true(kb_run_start(&runs, run) >= kb_run_start(&runs, run - 1) + runs.bytes);
            assert_int_equal(kb_run_before(&runs, kb_run_start(&runs, run) - 1), run - 1);
        }
        for (int64_t i = 0; i < count; i++) {
            const int64_t byte = offset_of(&tensor, i) + kb_random_below(&random, size);
            assert_in_range(byte - kb_run_start(&runs, kb_run_before(&runs, byte)), 0, runs.bytes - 1);
            assert_int_equal(kb_element_at(&tensor, byte), i);
        }
    }
}

static void copies_follow_the_strides_and_leave_gaps_alone(void **state) {
    (void)state;
    kb_random random = {2, 0};
    for (int attempt = 0; attempt < TRIES; attempt++) {
        const kb_tensor tensor = random_tensor(&random, 0);
        const kb_runs runs = kb_runs_of(&tensor);
        const size_t size = kb_dtype_size(tensor.type), span = (size_t)runs.span;
        const size_t bytes = (size_t)kb_tensor_bytes(&tensor);
        char *dense = random_bytes(&random, (int64_t)bytes), *back = kb_alloc(bytes, 1);
        char *wanted = kb_alloc(span, 1), *strided = kb_alloc(span, 1);
        for (int64_t i = 0; i < kb_tensor_elements(&tensor); i++) {
            memcpy(wanted + offset_of(&tensor, i), dense + (size_t)i * size, size);
        }
        kb_tensor_scatter(&tensor, dense, strided);
        assert_int_equal(memcmp(strided, wanted, span), 0);
        kb_tensor_gather(&tensor, strided, back);
        assert_int_equal(memcmp(back, dense, bytes), 0);

        kb_runs_pack(&runs, strided, back);
        memset(strided, 0, span);
        kb_runs_unpack(&runs, back, strided);
        assert_int_equal(memcmp(strided, wanted, span), 0);
        free(strided);
        free(wanted);
        free(back);
        free(dense);
    }
}

static void extents_are_just_the_pages_near_elements(void **state) {
    (void)state;
    kb_random random = {3, 0};
    const int64_t page = kb_page_size();
    for (int attempt = 0; attempt < TRIES; attempt++) {
        const kb_tensor tensor = random_tensor(&random, 1);
        const int64_t size = (int64_t)kb_dtype_size(tensor.type), margin = kb_random_below(&random, 2) * 256;
        const kb_window window = {
            kb_runs_of(&tensor), page + kb_random_below(&random, page), margin, margin, 0, 0, 0};
        const int64_t pages = window.runs.span / page + 5;
        bool *wanted = kb_alloc((size_t)pages, sizeof *wanted);
        for (int64_t i = 0; i < kb_tensor_elements(&tensor); i++) {
            const int64_t start = window.offset + offset_of(&tensor, i);
            wanted[(start - margin) / page] = wanted[(start + size + margin - 1) / page] = true;
        }
        int64_t resident = 0, runs = 0;
        for (kb_extent extent = {0}; kb_window_next_extent(&window, &extent); runs = extent.end_run) {
            assert_int_equal(extent.first_run, runs);
            assert_false(wanted[extent.end / page]);
            for (int64_t at = extent.start; at < extent.end; at += page, resident += page) {
                assert_true(wanted[at / page]);
                wanted[at / page] = false;
            }
        }
        assert_null(memchr(wanted, true, (size_t)pages));
        assert_true((double)resident <= kb_resident_bytes(&window.runs, margin));
        free(wanted);
    }
}

/* A family whose one field is a seed. */
static int describe_random(const kb_value *values, kb_tensor *tensors) {
    kb_random random = {(uint64_t)values[0].whole, 0};
    static const char *const names[KB_MAX_TENSORS] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    for (int i = 0; i < KB_MAX_TENSORS; i++) {
        tensors[i] = random_tensor(&random, 0);
        tensors[i].name = names[i];
        /* No output may be complex, and an input has room for a refresh set only if it rotates. */
        if (kb_dtype_is_complex(tensors[i].type)) {
            tensors[i].access = KB_READ;
            tensors[i].timing_sets = 2;
        }
    }
    return KB_MAX_TENSORS;
}

static void open_random_placement(kb_placement *placement, kb_arena *arena, kb_random *random) {
    static const kb_family family = {.describe = describe_random};
    static const int64_t allowances[] = {0, 0, 32, 1024, KB_MAX_ALLOWANCE};
    kb_error error;
    kb_tensor tensors[KB_MAX_TENSORS];
    const int count =
        kb_family_describe(&family, &(kb_value){.whole = kb_random_below(random, INT32_MAX)}, tensors);
    kb_placement_plan(placement, arena, tensors, count);
    assert_true(kb_placement_open(placement, &error));
    kb_placement_options options = {.gap_pattern = KB_POISON};
    options.position = (kb_position)kb_random_below(random, 4);
    options.alignment = allowances[kb_random_below(random, KB_COUNT(allowances))];
    options.overread = allowances[kb_random_below(random, KB_COUNT(allowances))];
    kb_placement_move(placement, options);
}

static void check_position(const kb_placement *placement, int tensor) {
    const kb_window *window = &placement->windows[tensor];
    const kb_placement_options *options = &placement->options;
    const int64_t size = (int64_t)kb_dtype_size(placement->tensors[tensor].type), page = kb_page_size();
    const int64_t unit = options->alignment ? options->alignment : size;
    const int64_t end = window->offset + window->runs.span + options->overread;
    assert_int_equal(window->offset % unit, 0);
    assert_true(window->after >= options->overread);
    switch (options->position) {
    case KB_ALIGNED:
        assert_int_equal(window->offset % 64, 0);
        break;
    case KB_MISALIGNED:
        assert_true(window->offset % (2 * unit) != 0 || unit == KB_MAX_ALLOWANCE);
        break;
    case KB_AT_END:
        assert_in_range(kb_round_up(end, page) - end, 0, unit - 1);
        assert_int_equal(window->after, options->overread);
        break;
    case KB_AT_START:
        assert_int_equal(window->offset % page + window->before, 0);
        break;
    }
}

static void tensors_lie_where_the_placement_says_and_apart(void **state) {
    kb_random random = {4, 0};
    for (int attempt = 0; attempt < TRIES; attempt++) {
        kb_placement placement;
        open_random_placement(&placement, *state, &random);
        for (int i = 0; i < placement.count; i++) {
            check_position(&placement, i);
            for (kb_extent extent = {0}; kb_window_next_extent(&placement.windows[i], &extent);) {
                assert_true(placement.regions[i] <= extent.start && extent.end <= placement.regions[i + 1]);
            }
        }
        kb_placement_close(&placement);
    }
}

/* Flips one accessible byte, which is damage unless an element holds it. */
static void an_advancing_placement_leaves_its_pages_and_comes_round(void **state) {
    kb_random random = {6, 0};
    kb_placement placement;
    kb_error error;
    for (open_random_placement(&placement, *state, &random); !kb_placement_can_advance(&placement);) {
        open_random_placement(&placement, *state, &random);
    }
    const int64_t size = placement.regions[placement.count];
    int64_t moves = 0;
    do {
        assert_int_equal(placement.regions[0], moves++ * size);
        assert_true(kb_placement_advance(&placement, &error));
        kb_placement_move(&placement, placement.options);
        check_position(&placement, 0);
        assert_in_range(placement.windows[0].offset, placement.regions[0], placement.regions[1]);
        assert_true(placement.regions[placement.count] <= placement.arena->size);
    } while (placement.regions[0] > 0);
    assert_in_range(moves * size, 64 << 20, 68 << 20);
    kb_placement_close(&placement);
}

static void check_damage(const kb_placement *placement, int tensor, kb_random *random) {
    const kb_window *window = &placement->windows[tensor];
    const int64_t size = (int64_t)kb_dtype_size(placement->tensors[tensor].type);
    kb_extent extent = {0};
    if (!kb_window_next_extent(window, &extent)) {
        return;
    }
    const int64_t at = extent.start + kb_random_below(random, extent.end - extent.start) - window->offset;
    bool held = false;
    for (int64_t i = 0; i < kb_tensor_elements(&placement->tensors[tensor]); i++) {
        held = held || offset_of(&placement->tensors[tensor], i) == (at & -size);
    }
    placement->arena->base[window->offset + at] ^= 1;
    const kb_damage damage = kb_placement_damage(placement, tensor);
    assert_int_equal(damage.bytes, !held);
    assert_true(held || (damage.first == (at & -size) && damage.last == damage.first + size - 1));
}

static void the_placement_keeps_values_and_shows_damage(void **state) {
    kb_random random = {5, 0};
    for (int attempt = 0; attempt < TRIES / 8; attempt++) {
        kb_placement placement;
        char *dense[KB_MAX_TENSORS] = {0};
        open_random_placement(&placement, *state, &random);
        for (int i = 0; i < KB_MAX_TENSORS; i++) {
            dense[i] = random_bytes(&random, kb_tensor_bytes(&placement.tensors[i]));
            kb_placement_write(&placement, i, dense[i]);
            kb_placement_keep_set(&placement, i, 0);
        }
        for (int i = 0; i < KB_MAX_TENSORS; i++) {
            const kb_window *window = &placement.windows[i];
            const size_t bytes = (size_t)kb_tensor_bytes(&placement.tensors[i]);
            char *back = kb_alloc(bytes, 1), *base = placement.arena->base;
            assert_int_equal(kb_placement_damage(&placement, i).bytes, 0);
            check_damage(&placement, i, &random);
            kb_placement_write(&placement, i, back);
            kb_runs_unpack(&window->runs, base + window->refresh_offset, base + window->offset);
            kb_placement_read(&placement, i, back);
            assert_int_equal(memcmp(back, dense[i], bytes), 0);
            free(back);
            free(dense[i]);
        }
        kb_placement_close(&placement);
    }
}

static int open_arena(void **state) {
    kb_error error;
    *state = kb_alloc(1, sizeof(kb_arena));
    return !kb_arena_open(*state, &error);
}

static int close_arena(void **state) {
    kb_arena_close(*state);
    free(*state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_hold_every_element_and_nothing_else),
        cmocka_unit_test(copies_follow_the_strides_and_leave_gaps_alone),
        cmocka_unit_test(extents_are_just_the_pages_near_elements),
        cmocka_unit_test(tensors_lie_where_the_placement_says_and_apart),
        cmocka_unit_test(an_advancing_placement_leaves_its_pages_and_comes_round),
        cmocka_unit_test(the_placement_keeps_values_and_shows_damage),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
