/* What is taken out of a time, and what stays in, on made-up counters and slices. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/memory.h"
#include "measure/samples.h"
#include "worker/own_time.h"

/* A thread over a stretch of 1,000 ns. */
static kb_thread thread(int64_t running, int64_t queued, int64_t arrivals) {
    return (kb_thread){.start.arrivals = 1, .used = {1000, running, queued, arrivals}};
}

static void assert_own(kb_stretch stretch, int64_t least, int64_t ns, int64_t most) {
    stretch.wall = 1000;
    for (size_t i = 0; i < stretch.count; i++) {
        stretch.running += stretch.threads[i].used.running;
    }
    const kb_own_time own = kb_own_time_of(&stretch, 1000);
    assert_int_equal(own.least, least);
    assert_int_equal(own.ns, ns);
    assert_int_equal(own.most, most);
}

static void waits_and_steal_time_are_lost_but_sleep_is_not(void **state) {
    (void)state;
    kb_thread preempted = thread(400, 600, 1), robbed = thread(700, 0, 0), asleep = thread(100, 200, 1);
    assert_own((kb_stretch){&preempted, 1, .cpus = 1}, 400, 400, 400);
    assert_own((kb_stretch){&robbed, 1, .cpus = 1}, 700, 700, 700);
    assert_own((kb_stretch){&asleep, 1, .cpus = 1, .sleeps = 1}, 800, 800, 800);
    robbed.start.arrivals = 0;
    assert_own((kb_stretch){&robbed, 1, .cpus = 1}, 1000, 1000, 1000);
}

static void threads_lose_time_only_to_other_programs(void **state) {
    (void)state;
    kb_thread sharing[] = {thread(100, 900, 5), thread(900, 100, 5)};
    assert_own((kb_stretch){sharing, 2, .cpus = 1}, 1000, 1000, 1000);
    kb_thread disturbed[] = {thread(700, 300, 1), thread(800, 200, 1)};
    assert_own((kb_stretch){disturbed, 2, .cpus = 2, .pinned = true}, 500, 700, 1000);
    kb_thread one_idle[] = {thread(1000, 0, 0), thread(0, 0, 0)};
    assert_own((kb_stretch){one_idle, 2, .cpus = 2, .pinned = true}, 1000, 1000, 1000);
}

/* Ten calls of a tenth of a millisecond, times `level`, and a stall. */
static void add(kb_samples *samples, double level, double stall_ns, double crowding) {
    const double ns = 1e6 * level + stall_ns;
    KB_APPEND(samples->slices, samples->count, (kb_slice){10, ns, ns, ns, ns, 1e6 * level, crowding});
    KB_APPEND(samples->slowest_ns, samples->slowest_count, 1e5 * level + stall_ns);
    samples->calls += 10;
    samples->laps += 10;
}

static void a_shared_core_is_taken_out_and_a_stall_is_not(void **state) {
    (void)state;
    kb_samples samples = {0};
    for (int i = 0; i < 100; i++) {
        add(&samples, i < 40 ? 1.8 : 1, i >= 40 && i % 10 == 0 ? 1e6 : 0, i < 40 ? 185 : 104 + i % 3);
    }
    kb_timing time = {0};
    kb_samples_summarise(&samples, 0, &time);
    assert_float_equal(time.mean_ns.middle, 1.1e5, 1);
    assert_true(time.mean_ns.low < 1.05e5 && time.mean_ns.high > 1.15e5);
    assert_float_equal(time.min_ns, 1e5, 1);
    assert_float_equal(time.max_ns, 1.1e6, 1);
    assert_float_equal(time.lost, 1 - 110.0 / 138, 1e-6);
    free(time.samples_ns);
    kb_samples_free(&samples);
}

static void paired_slices_mend_each_other_only_as_far_as_crowding_explains(void **state) {
    (void)state;
    for (int stalls = 0; stalls < 2; stalls++) {
        kb_samples before = {0}, after = {0};
        for (int i = 0; i < 10; i++) {
            add(&before, i < 2 ? 1.8 : 1, 0, i < 2 ? 185 : 105);
            add(&after, i < 4 ? 1.8 : 1, i == 3 ? stalls * 10e6 : 0, i < 4 ? 185 : 105);
        }
        const kb_paired paired = kb_samples_pair_up(&before, &after, 0);
        const double ratio = paired.mean_ns[1] / paired.mean_ns[0];
        assert_true(stalls ? ratio > 1.3 : fabs(ratio - 1) < 1e-9);
        assert_float_equal(paired.typical_log_ratio, 0, 1e-9);
        kb_samples_free(&before);
        kb_samples_free(&after);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_and_steal_time_are_lost_but_sleep_is_not),
        cmocka_unit_test(threads_lose_time_only_to_other_programs),
        cmocka_unit_test(a_shared_core_is_taken_out_and_a_stall_is_not),
        cmocka_unit_test(paired_slices_mend_each_other_only_as_far_as_crowding_explains),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
