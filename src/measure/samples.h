/* The slices that one variant was timed in, and the figures that follow from them. No I/O. */
#ifndef KB_MEASURE_SAMPLES_H
#define KB_MEASURE_SAMPLES_H

#include "model/result.h"

/* Times are of all its calls together. */
typedef struct kb_slice {
    double calls;
    double clocked_ns;
    double ns, least_ns, most_ns; /* with the lost time taken out: the worker's estimate, and its bounds */
    double typical_ns;            /* as if every lap were the median one */
    double crowding;              /* as kb_read_crowding gives it, in any unit */
} kb_slice;

/* Starts as zeros. */
typedef struct kb_samples {
    kb_slice *slices;
    size_t count;
    double calls, laps;
    double *slowest_ns; /* of a call, in each slice's slowest laps */
    size_t slowest_count;
} kb_samples;

void kb_samples_free(kb_samples *self);

/* The mean cost of a call. There is at least one slice. */
double kb_samples_mean(const kb_samples *self);
/* The cost of an ordinary call, with no stall or interrupt in it, from slice `first` on. */
double kb_samples_typical(const kb_samples *self, size_t first);
/* Sets every figure that follows from the samples. `extra_ns` is added to each call. */
void kb_samples_summarise(const kb_samples *self, double extra_ns, kb_timing *time);
/* How far, on a log scale, the 95% interval reaches from the ratio of two means. The two took turns, so what
 * slowed both at once doesn't count. */
double kb_samples_ratio_margin(const kb_samples *first, const kb_samples *second);

typedef struct kb_paired {
    double mean_ns[2];
    double typical_log_ratio; /* of the second's median lap to the first's, in the median round */
} kb_paired;

/* For two that took the same slices, one after the other, from slice `first` on. */
kb_paired kb_samples_pair_up(const kb_samples *before, const kb_samples *after, size_t first);

#endif
