/* Estimates from timing samples. */
#ifndef KB_BASE_STATS_H
#define KB_BASE_STATS_H

#include <stddef.h>

/* The fewest samples whose extremes are a 95% interval of the median. */
enum {
    KB_MIN_SAMPLES = 6
};

typedef struct kb_interval {
    double middle, low, high;
} kb_interval;

/* The median and its distribution-free 95% interval, from order statistics. `count` is at least 1; under
 * KB_MIN_SAMPLES the interval is the whole range. */
kb_interval kb_median_interval(const double *samples, size_t count);

/* The mean, and Student's 95% interval of it. With one sample, that is unbounded. */
kb_interval kb_mean_interval(const double *samples, size_t count);

/* An allocated copy, in ascending order. */
double *kb_sorted(const double *samples, size_t count);

/* Critical values: |X| exceeds the result with probability `alpha`, which lies between 1e-12 and 1. Student's
 * t needs at least 1 degree of freedom. */
double kb_t_critical(double alpha, size_t degrees);
double kb_normal_critical(double alpha);

#endif
