#include "measure/verdict.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/stats.h"

enum {
    FIRST_LOOK = 6,
    FEWEST_PAIRS = 3,
    LEADS = 2, /* each costs a degree of freedom */
    MOST_PAIRS_FORECAST = 100000,
};

static const double error_rate = 0.05;
static const double last_look_share = 0.2;
/* Between the ratios of means and of typical calls, for the second to stand in. */
static const double MOST_GAP = 0.01;
/* The 95th percentile of the normal distribution. */
static const double power_z = 1.645;

size_t kb_next_look(size_t pairs) {
    size_t look = FIRST_LOOK;
    while (look <= pairs) {
        look += look * 2 / 5;
    }
    return look;
}

/* Look k, from 0, gets 6 / ((k + 6)(k + 7)) of what the last look leaves. That sums to 1 over all looks, and
 * falls slowly enough for late ones to keep their power. Between looks the share is 0. */
static double look_share(size_t pairs) {
    double k = 0;
    size_t look = FIRST_LOOK;
    for (; look < pairs; look = kb_next_look(look)) {
        k++;
    }
    return look == pairs ? (1 - last_look_share) * 6 / ((k + 6) * (k + 7)) : 0;
}

static double alpha_of(kb_rule rule, double share) {
    return error_rate * share / fmax(1, (double)rule.comparisons);
}

typedef struct estimate {
    double mean, error;
    size_t degrees; /* of freedom; 0 with too few pairs */
} estimate;

/* The sides lead by turns, and whichever starts first may get slower pages every time. So odd and even pairs
 * are averaged apart. None is left out: one that is far off may be the only one that met a rare stall. */
static estimate mean_of(const double *values, size_t count) {
    const double counts[2] = {ceil((double)count / 2), floor((double)count / 2)};
    double means[2] = {0}, squares = 0;
    for (size_t i = 0; i < count; i++) {
        means[i % 2] += values[i] / counts[i % 2];
    }
    for (size_t i = 0; i < count; i++) {
        squares += (values[i] - means[i % 2]) * (values[i] - means[i % 2]);
    }
    if (count < FEWEST_PAIRS) {
        return (estimate){count > 1 ? (means[0] + means[1]) / 2 : count ? means[0] : NAN, INFINITY, 0};
    }
    const double variance = squares / (double)(count - LEADS) * (1 / counts[0] + 1 / counts[1]) / 4;
    return (estimate){(means[0] + means[1]) / 2, sqrt(variance), count - LEADS};
}

/* With the outer eighths pulled in, and Dixon and Tukey's standard error. */
static estimate winsorised_mean_of(const double *values, size_t count) {
    const size_t cut = count / 8;
    double *sorted = kb_sorted(values, count), *pulled = kb_alloc(count, sizeof *pulled);
    for (size_t i = 0; i < count; i++) {
        pulled[i] = fmin(fmax(values[i], sorted[cut]), sorted[count - 1 - cut]);
    }
    estimate found = mean_of(pulled, count);
    found.error *= cut ? (double)(count - 1) / (double)(count - 2 * cut - 1) : 1;
    found.degrees -= 2 * cut;
    free(pulled);
    free(sorted);
    return found;
}

double kb_mean_of_pairs(const double *values, size_t pairs) {
    return mean_of(values, pairs).mean;
}

static kb_decision judge(double middle, double below, double above, kb_rule rule) {
    double limit = log1p(rule.threshold), low = middle - below, high = middle + above;
    kb_decision decision = {KB_VERDICT_UNSURE, {exp(middle), exp(low), exp(high)}, NAN, 0};
    if (low > limit) {
        decision.verdict = KB_VERDICT_SLOWER;
    } else if (high < -limit) {
        decision.verdict = KB_VERDICT_FASTER;
    } else if (low >= -limit && high <= limit) {
        decision.verdict = KB_VERDICT_SAME;
    }
    return decision;
}

/* The first look whose interval would no longer reach across the threshold. */
static size_t forecast_pairs(estimate found, size_t pairs, kb_rule rule) {
    double room = fabs(fabs(found.mean) - log1p(rule.threshold));
    rule.comparisons = fabs(found.mean) < log1p(rule.threshold) ? 1 : rule.comparisons;
    for (size_t look = kb_next_look(pairs); look <= MOST_PAIRS_FORECAST; look = kb_next_look(look)) {
        double alpha = alpha_of(rule, look_share(look)),
               error = found.error * sqrt((double)pairs / (double)look);
        /* The normal value is a lower bound on t's, and far cheaper. */
        if (kb_normal_critical(alpha) * error < room && kb_t_critical(alpha, look - LEADS) * error < room) {
            return look - pairs;
        }
    }
    return 0;
}

static kb_decision decide(estimate found, size_t pairs, kb_rule rule, bool last) {
    if (found.degrees == 0) {
        kb_decision decision = judge(found.mean, INFINITY, INFINITY, rule);
        decision.more_pairs = last ? FIRST_LOOK - pairs : 0;
        return decision;
    }
    double share = last ? last_look_share : look_share(pairs);
    const double spent = share > 0 ? share : last_look_share;
    double half_width = found.error * kb_t_critical(alpha_of(rule, spent), found.degrees);
    kb_decision decision = judge(found.mean, half_width, half_width, rule);
    /* A gate needs every comparison to pass, so more of them make a false `same` no likelier to let it; and a
     * true ratio can lie beyond only one end of the band. */
    const double own_width = found.error * kb_t_critical(2 * error_rate * spent, found.degrees);
    if (judge(found.mean, own_width, own_width, rule).verdict == KB_VERDICT_SAME) {
        decision.verdict = KB_VERDICT_SAME;
        decision.ratio.low = fmax(decision.ratio.low, 1 / (1 + rule.threshold));
        decision.ratio.high = fmin(decision.ratio.high, 1 + rule.threshold);
    }
    if (share == 0) {
        decision.verdict = KB_VERDICT_UNSURE;
    } else if (last && decision.verdict == KB_VERDICT_UNSURE) {
        decision.detectable_ratio = (1 + rule.threshold) * exp(half_width + power_z * found.error);
        decision.more_pairs = forecast_pairs(found, pairs, rule);
    }
    return decision;
}

kb_decision kb_decide(const double *log_ratios, const double *typical, size_t pairs, kb_rule rule,
                      bool last) {
    const estimate found = mean_of(log_ratios, pairs);
    rule.comparisons *= typical ? 2 : 1;
    const kb_decision of_means = decide(found, pairs, rule, last);
    if (!typical || of_means.verdict != KB_VERDICT_UNSURE || found.degrees == 0) {
        return of_means;
    }
    const estimate even = winsorised_mean_of(typical, pairs);
    const kb_decision of_typical = decide(even, pairs, rule, last);
    const bool moved = of_typical.verdict == KB_VERDICT_SLOWER || of_typical.verdict == KB_VERDICT_FASTER;
    return moved && fabs(found.mean - even.mean) < fmin(MOST_GAP, 3 * found.error) ? of_typical : of_means;
}

kb_decision kb_decide_stored(kb_interval old_time, kb_interval new_time, double drift, kb_rule rule) {
    /* Each run's noise and the drift are independent, so they add in quadrature. */
    double stretch = kb_normal_critical(alpha_of(rule, 1)) / kb_normal_critical(error_rate);
    double down = hypot(log(new_time.middle / new_time.low), log(old_time.high / old_time.middle));
    double up = hypot(log(new_time.high / new_time.middle), log(old_time.middle / old_time.low));
    double below = hypot(stretch * down, log1p(drift)), above = hypot(stretch * up, log1p(drift));
    kb_decision decision = judge(log(new_time.middle / old_time.middle), below, above, rule);
    if (decision.verdict == KB_VERDICT_UNSURE && isfinite(below)) {
        decision.detectable_ratio =
            (1 + rule.threshold) * exp(below * (1 + power_z / kb_normal_critical(error_rate)));
    }
    return decision;
}

kb_rule kb_prepare_rule(kb_rule rule, double prepare_ns, double call_ns) {
    rule.threshold = fmax(rule.threshold, 0.25) + (call_ns + 2e5) / fmax(prepare_ns, 1);
    return rule;
}
