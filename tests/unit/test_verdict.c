/* The statistics, on seeded synthetic samples. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/stats.h"
#include "kbench/random.h"
#include "measure/verdict.h"

enum {
    MAX_PAIRS = 300
};

/* Log ratios: normal around log(ratio), with a share of pairs that are six times as far off. */
typedef struct source {
    kb_random random;
    double ratio, noise, outliers;
} source;

static double uniform(kb_random *random) {
    return ((double)(kb_random_next(random) >> 11) + 0.5) * 0x1p-53;
}

static double normal(kb_random *random) {
    double radius = sqrt(-2 * log(uniform(random)));
    return radius * cos(2 * M_PI * uniform(random));
}

static double draw(source *from) {
    double scale = uniform(&from->random) < from->outliers ? 6 : 1;
    return log(from->ratio) + from->noise * scale * normal(&from->random);
}

typedef struct outcome {
    kb_decision decision;
    size_t pairs;
    bool ever_missed; /* an interval left out the true ratio */
} outcome;

static outcome race(source *from, kb_rule rule, size_t budget) {
    double values[MAX_PAIRS];
    outcome end = {0};
    do {
        size_t look = kb_next_look(end.pairs);
        while (end.pairs < look && end.pairs < budget) {
            values[end.pairs++] = draw(from);
        }
        end.decision = kb_decide(values, values, end.pairs, rule, end.pairs == budget);
        end.ever_missed |= end.decision.ratio.low > from->ratio || end.decision.ratio.high < from->ratio;
    } while (end.decision.verdict == KB_VERDICT_UNSURE && end.pairs < budget);
    return end;
}

typedef struct trials {
    size_t verdicts[KB_VERDICT_COUNT], missed, pairs;
} trials;

static trials repeat(source from, kb_rule rule, size_t budget, size_t count) {
    trials all = {0};
    for (size_t i = 0; i < count; i++) {
        outcome end = race(&from, rule, budget);
        all.verdicts[end.decision.verdict]++;
        all.missed += end.ever_missed;
        all.pairs += end.pairs;
    }
    return all;
}

static void assert_near(double got, double expected, double share) {
    if (!(fabs(got - expected) <= share * fabs(expected))) {
        fail_msg("got %.10g, expected %.10g", got, expected);
    }
}

/* The expected values are SciPy's t.isf and norm.isf of alpha / 2. */
static void critical_values_are_right(void **state) {
    (void)state;
    assert_near(kb_t_critical(0.05, 1), 12.7062047, 1e-7);
    assert_near(kb_t_critical(0.05, 2), 4.30265273, 1e-7);
    assert_near(kb_t_critical(0.05, 5), 2.57058184, 1e-7);
    assert_near(kb_t_critical(0.001, 30), 3.64595864, 1e-7);
    assert_near(kb_t_critical(1e-9, 9), 25.6562677, 1e-6);
    assert_near(kb_t_critical(0.05, 100000), 1.95998771, 2e-3);
    assert_near(kb_normal_critical(0.05), 1.95996398, 1e-7);
    assert_near(kb_normal_critical(1e-9), 6.10941020, 1e-7);
}

static void median_interval_takes_the_binomial_ranks(void **state) {
    (void)state;
    static const struct {
        size_t count;
        double low;
    } ranks[] = {{1, 1}, {5, 1}, {6, 1}, {8, 1}, {9, 2}, {20, 6}, {100, 40}, {2000, 956}};
    double samples[2000];
    for (size_t r = 0; r < KB_COUNT(ranks); r++) {
        double count = (double)ranks[r].count;
        for (size_t i = 0; i < ranks[r].count; i++) {
            samples[i] = count - (double)i;
        }
        kb_interval found = kb_median_interval(samples, ranks[r].count);
        assert_near(found.middle, (count + 1) / 2, 0);
        assert_near(found.low, ranks[r].low, 0);
        assert_near(found.high, count + 1 - ranks[r].low, 0);
    }
}

static void median_interval_covers_skewed_samples(void **state) {
    (void)state;
    kb_random random = {.seed = 1};
    for (size_t count = KB_MIN_SAMPLES; count <= 96; count *= 2) {
        size_t covered = 0;
        for (int trial = 0; trial < 4000; trial++) {
            double samples[96];
            for (size_t i = 0; i < count; i++) {
                samples[i] = exp(normal(&random));
            }
            kb_interval found = kb_median_interval(samples, count);
            covered += found.low <= 1 && found.high >= 1;
        }
        assert_in_range(covered, 3780, 3960);
    }
}

/* With a threshold of 0, a race of equal sides takes every look, and any verdict is a miss. */
static void intervals_hold_over_all_looks(void **state) {
    (void)state;
    kb_rule rule = {.threshold = 0, .comparisons = 1};
    assert_in_range(repeat((source){{2, 0}, 1, 0.01, 0}, rule, 200, 2000).missed, 20, 100);
    assert_in_range(repeat((source){{3, 0}, 1, 0.01, 0.08}, rule, 200, 2000).missed, 10, 100);
}

static size_t gates_with_a_false_alarm(size_t corrected_for) {
    size_t alarms = 0;
    for (uint64_t gate = 0; gate < 300; gate++) {
        source equal = {{100 + gate, 0}, 1, 0.01, 0.08};
        alarms += repeat(equal, (kb_rule){0, corrected_for}, 30, 30).missed > 0;
    }
    return alarms;
}

static void many_comparisons_share_the_error_rate(void **state) {
    (void)state;
    assert_in_range(gates_with_a_false_alarm(30), 0, 15);
    assert_in_range(gates_with_a_false_alarm(1), 75, 300);
}

static void clear_cases_stop_early_and_noisy_ones_go_on(void **state) {
    (void)state;
    kb_rule rule = {0.02, 30};
    trials quiet = repeat((source){{4, 0}, 1, 0.005, 0.08}, rule, MAX_PAIRS, 500);
    assert_int_equal(quiet.verdicts[KB_VERDICT_SAME], 500);
    assert_in_range(quiet.pairs / 500, 6, 12);
    trials noisy = repeat((source){{5, 0}, 1, 0.03, 0.08}, rule, MAX_PAIRS, 200);
    assert_in_range(noisy.verdicts[KB_VERDICT_SAME], 190, 200);
    assert_int_equal(noisy.verdicts[KB_VERDICT_SLOWER], 0);
    assert_in_range(noisy.pairs / 200, 60, 200);
}

static void five_percent_is_found_within_thirty_pairs(void **state) {
    (void)state;
    kb_rule rule = {0.02, 30};
    assert_in_range(repeat((source){{6, 0}, 1.05, 0.01, 0.08}, rule, 30, 1000).verdicts[KB_VERDICT_SLOWER],
                    980, 1000);
    assert_in_range(
        repeat((source){{7, 0}, 1 / 1.05, 0.01, 0.08}, rule, 30, 1000).verdicts[KB_VERDICT_FASTER], 980,
        1000);
}

static void a_change_at_the_threshold_stays_unsure(void **state) {
    (void)state;
    trials edge = repeat((source){{8, 0}, 1.02, 0.01, 0.08}, (kb_rule){0.02, 30}, 100, 500);
    assert_in_range(edge.verdicts[KB_VERDICT_SLOWER], 0, 5);
    assert_in_range(edge.verdicts[KB_VERDICT_SAME], 0, 25);
}

static void only_looks_settle(void **state) {
    (void)state;
    source slow = {{9, 0}, 2, 0.0001, 0};
    kb_rule rule = {0.02, 1};
    double values[16];
    for (size_t pairs = 0; pairs < KB_COUNT(values); pairs++) {
        bool look = pairs == 6 || pairs == 8 || pairs == 11 || pairs == 15;
        assert_int_equal(kb_decide(values, NULL, pairs, rule, false).verdict,
                         look ? KB_VERDICT_SLOWER : KB_VERDICT_UNSURE);
        assert_int_equal(kb_decide(values, NULL, pairs, rule, true).verdict,
                         pairs >= 3 ? KB_VERDICT_SLOWER : KB_VERDICT_UNSURE);
        values[pairs] = draw(&slow);
    }
}

static void unsure_forecasts_come_true(void **state) {
    (void)state;
    kb_rule rule = {0.02, 30};
    source equal = {{10, 0}, 1, 0.03, 0};
    size_t found = 0, near = 0, count = 0;
    size_t needed = repeat(equal, rule, MAX_PAIRS, 100).pairs / 100;
    for (int trial = 0; count < 200; trial++) {
        kb_decision unsure = race(&equal, rule, 25).decision;
        if (unsure.verdict != KB_VERDICT_UNSURE) {
            continue;
        }
        count++;
        near += 25 + unsure.more_pairs >= needed / 3 && 25 + unsure.more_pairs <= needed * 3;
        source slower = {{1000 + (uint64_t)trial, 0}, unsure.detectable_ratio, equal.noise, 0};
        found += race(&slower, rule, 25).decision.verdict == KB_VERDICT_SLOWER;
    }
    assert_in_range(found, 160, 200);
    assert_in_range(near, 150, 200);
}

static void a_bias_of_whichever_side_leads_cancels(void **state) {
    (void)state;
    source noise = {{11, 0}, 1, 0.001, 0};
    double values[11];
    for (size_t i = 0; i < KB_COUNT(values); i++) {
        values[i] = draw(&noise) + (i % 2 ? 0.1 : -0.1);
    }
    const kb_decision decision = kb_decide(values, NULL, KB_COUNT(values), (kb_rule){0.02, 30}, false);
    assert_int_equal(decision.verdict, KB_VERDICT_SAME);
    assert_near(decision.ratio.middle, 1, 0.002);
}

static kb_verdict verdict_on(double mean_ratio, double mean_noise, double typical_ratio) {
    double values[16], typical[16];
    for (size_t i = 0; i < KB_COUNT(values); i++) {
        values[i] = log(mean_ratio) + (i & 2 ? mean_noise : -mean_noise);
        typical[i] = log(typical_ratio) + (i & 2 ? 0.0005 : -0.0005);
    }
    return kb_decide(values, typical, KB_COUNT(values), (kb_rule){0.005, 1}, true).verdict;
}

static void typical_calls_prove_only_a_change_that_the_means_agree_with(void **state) {
    (void)state;
    assert_int_equal(verdict_on(1.01, 0.01, 1.01), KB_VERDICT_SLOWER);
    assert_int_equal(verdict_on(1, 0.02, 1.04), KB_VERDICT_UNSURE);
    assert_int_equal(verdict_on(1, 0.02, 1), KB_VERDICT_UNSURE);
    assert_int_equal(verdict_on(1.1, 0.02, 1), KB_VERDICT_SLOWER);
}

static void stored_runs_allow_for_drift_and_for_their_number(void **state) {
    (void)state;
    kb_interval exact = {100, 100, 100}, loose = {120, 116, 126};
    kb_decision equal = kb_decide_stored(exact, exact, 0.05, (kb_rule){0.1, 1000});
    assert_int_equal(equal.verdict, KB_VERDICT_SAME);
    assert_near(equal.ratio.high, 1.05, 1e-12);
    kb_decision alone = kb_decide_stored(exact, loose, 0, (kb_rule){0.1, 1});
    assert_near(alone.ratio.low, 1.16, 1e-9);
    assert_near(alone.ratio.high, 1.26, 1e-9);
    assert_int_equal(kb_decide_stored(exact, loose, 0.05, (kb_rule){0.1, 1}).verdict, KB_VERDICT_SLOWER);
    assert_int_equal(kb_decide_stored(loose, exact, 0.05, (kb_rule){0.1, 1}).verdict, KB_VERDICT_FASTER);
    assert_int_equal(kb_decide_stored(exact, loose, 0.05, (kb_rule){0.1, 100000}).verdict, KB_VERDICT_UNSURE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(critical_values_are_right),
        cmocka_unit_test(median_interval_takes_the_binomial_ranks),
        cmocka_unit_test(median_interval_covers_skewed_samples),
        cmocka_unit_test(intervals_hold_over_all_looks),
        cmocka_unit_test(many_comparisons_share_the_error_rate),
        cmocka_unit_test(clear_cases_stop_early_and_noisy_ones_go_on),
        cmocka_unit_test(five_percent_is_found_within_thirty_pairs),
        cmocka_unit_test(a_change_at_the_threshold_stays_unsure),
        cmocka_unit_test(only_looks_settle),
        cmocka_unit_test(unsure_forecasts_come_true),
        cmocka_unit_test(a_bias_of_whichever_side_leads_cancels),
        cmocka_unit_test(typical_calls_prove_only_a_change_that_the_means_agree_with),
        cmocka_unit_test(stored_runs_allow_for_drift_and_for_their_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
