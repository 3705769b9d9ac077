#include "base/stats.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    /* The series below has a term per two degrees. Stopping here widens an interval by about 1% at most. */
    MAX_DEGREES = 1000,
    BISECTIONS = 40,
};

/* P(|T| <= t) in closed form, where angle = atan(t / sqrt(degrees)). */
static double t_within(double angle, size_t degrees) {
    bool odd = degrees % 2;
    double cosine = cos(angle), term = odd ? cosine : 1, sum = 0;
    for (size_t power = odd; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double kb_t_critical(double alpha, size_t degrees) {
    degrees = degrees < MAX_DEGREES ? degrees : MAX_DEGREES;
    double low = 0, high = M_PI_2;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(1 - t_within(middle, degrees) > alpha ? &low : &high) = middle;
    }
    return sqrt((double)degrees) * tan(high);
}

double kb_normal_critical(double alpha) {
    double low = 0, high = 10;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(erfc(middle * M_SQRT1_2) > alpha ? &low : &high) = middle;
    }
    return high;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double *kb_sorted(const double *samples, size_t count) {
    double *sorted = kb_alloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++) {
        sorted[i] = samples[i];
    }
    qsort(sorted, count, sizeof *sorted, ascending);
    return sorted;
}

/* How many samples may be dropped from each end. The number that lie under the true median is binomial, and
 * its lower tail must stay within 2.5%. Terms are kept as logarithms, since 2^-count underflows. */
static size_t samples_outside(size_t count) {
    double log_term = -(double)count * M_LN2, tail = exp(log_term);
    for (size_t dropped = 0;; dropped++) {
        log_term += log((double)(count - dropped) / (double)(dropped + 1));
        tail += exp(log_term);
        if (tail > 0.025) {
            return dropped;
        }
    }
}

kb_interval kb_median_interval(const double *samples, size_t count) {
    double *sorted = kb_sorted(samples, count);
    size_t outside = samples_outside(count);
    kb_interval interval = {
        .middle = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2,
        .low = sorted[outside],
        .high = sorted[count - 1 - outside],
    };
    free(sorted);
    return interval;
}

static double standard_error(const double *samples, size_t count, double mean) {
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        squares += (samples[i] - mean) * (samples[i] - mean);
    }
    return sqrt(squares / (double)(count * (count - 1)));
}

kb_interval kb_mean_interval(const double *samples, size_t count) {
    double mean = 0;
    for (size_t i = 0; i < count; i++) {
        mean += samples[i];
    }
    mean /= (double)count;
    const double margin =
        count > 1 ? kb_t_critical(0.05, count - 1) * standard_error(samples, count, mean) : INFINITY;
    return (kb_interval){mean, mean - margin, mean + margin};
}
