#include "measure/verdict.h"

#include <math.h>
#include <stdlib.h>

#include "measure/student.h"

enum {
    FIRST_LOOK = 6,
    FEWEST_PAIRS = 3,
    MOST_PAIRS_FORECAST = 100000,
    /* A tenth of the pairs is trimmed from each end. In simulation, that saved up to half of the pairs when
     * 8% of them were far off, and cost 10% more on normal ones. Trimming a fifth was worse on both. */
    TRIM_ONE_IN = 10,
};

static const double error_rate = 0.05;
static const double last_look_share = 0.2;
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

static size_t kept_of(size_t pairs) {
    return pairs - 2 * (pairs / TRIM_ONE_IN);
}

typedef struct estimate {
    double mean, error;
} estimate;

/* The trimmed mean, and Yuen's standard error of it from the winsorised values. */
static estimate trimmed_mean(const double *values, size_t count) {
    double *sorted = kb_sorted(values, count);
    size_t cut = count / TRIM_ONE_IN;
    double kept = (double)kept_of(count), lowest = sorted[cut], highest = sorted[count - 1 - cut];
    double sum = 0, squares = 0;
    for (size_t i = cut; i < count - cut; i++) {
        sum += sorted[i];
    }
    double winsorised_mean = (sum + (double)cut * (lowest + highest)) / (double)count;
    for (size_t i = 0; i < count; i++) {
        double deviation = fmin(fmax(sorted[i], lowest), highest) - winsorised_mean;
        squares += deviation * deviation;
    }
    free(sorted);
    return (estimate){sum / kept, count < FEWEST_PAIRS ? INFINITY : sqrt(squares / (kept * (kept - 1)))};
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
    for (size_t look = kb_next_look(pairs); look <= MOST_PAIRS_FORECAST; look = kb_next_look(look)) {
        double alpha = alpha_of(rule, look_share(look)),
               error = found.error * sqrt((double)pairs / (double)look);
        /* The normal value is a lower bound on t's, and far cheaper. */
        if (kb_normal_critical(alpha) * error < room &&
            kb_t_critical(alpha, kept_of(look) - 1) * error < room) {
            return look - pairs;
        }
    }
    return 0;
}

kb_decision kb_decide(const double *log_ratios, size_t pairs, kb_rule rule, bool last) {
    if (pairs < FEWEST_PAIRS) {
        kb_decision decision =
            judge(pairs ? trimmed_mean(log_ratios, pairs).mean : NAN, INFINITY, INFINITY, rule);
        decision.more_pairs = last ? FIRST_LOOK - pairs : 0;
        return decision;
    }
    estimate found = trimmed_mean(log_ratios, pairs);
    double share = last ? last_look_share : look_share(pairs);
    double half_width =
        found.error * kb_t_critical(alpha_of(rule, share > 0 ? share : last_look_share), kept_of(pairs) - 1);
    kb_decision decision = judge(found.mean, half_width, half_width, rule);
    if (share == 0) {
        decision.verdict = KB_VERDICT_UNSURE;
    } else if (last && decision.verdict == KB_VERDICT_UNSURE) {
        decision.detectable_ratio = (1 + rule.threshold) * exp(half_width + power_z * found.error);
        decision.more_pairs = forecast_pairs(found, pairs, rule);
    }
    return decision;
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

const char *kb_verdict_name(kb_verdict verdict) {
    static const char *const names[KB_VERDICT_COUNT] = {"broken", "slower", "missing", "unsure",
                                                        "faster", "added",  "same"};
    return names[verdict];
}
