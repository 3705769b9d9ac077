#include "measure/samples.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* Readings of crowding vary by a twentieth, and a busy sibling nearly doubles them. */
static const double CROWDED = 1.12;
/* Half of the core, and half of its caches. */
static const double MOST_CROWDING_COST = 2.5;

enum {
    MOST_BLOCKS = 12
};

void kb_samples_free(kb_samples *self) {
    free(self->slices);
    free(self->slowest_ns);
    *self = (kb_samples){0};
}

/* What a slice's crowding has to pass for its core to count as shared. */
static double crowded_above(const kb_slice *slices, size_t count) {
    double *all = kb_alloc(count, sizeof *all);
    for (size_t i = 0; i < count; i++) {
        all[i] = slices[i].crowding;
    }
    double *sorted = kb_sorted(all, count);
    const double alone = sorted[count / 10];
    free(sorted);
    free(all);
    return CROWDED * alone;
}

/* The slack is what reading the counters takes. */
static bool is_certain(const kb_slice *slice, double crowded) {
    return slice->most_ns - slice->least_ns <= 0.02 * slice->most_ns + 5e3 && slice->crowding <= crowded;
}

/* Allocates each slice's own time. Where that is in doubt, as with several threads or a shared core, a slice
 * counts as an ordinary one as far as its bounds allow. Leaving it out would hide stalls, since a long slice
 * is disturbed more often. */
static double *own_times(const kb_slice *slices, size_t count, double crowded, size_t *certain) {
    double certain_ns = 0, certain_calls = 0, *times = kb_alloc(count, sizeof *times);
    *certain = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_certain(&slices[i], crowded)) {
            certain_ns += slices[i].ns;
            certain_calls += slices[i].calls;
            ++*certain;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const kb_slice *slice = &slices[i];
        const double least = slice->least_ns / (slice->crowding > crowded ? MOST_CROWDING_COST : 1);
        times[i] = is_certain(slice, crowded) || *certain == 0
                       ? slice->ns
                       : fmin(fmax(certain_ns / certain_calls * slice->calls, least), slice->most_ns);
    }
    return times;
}

static double *times_alone(const kb_samples *self, size_t *certain) {
    return own_times(self->slices, self->count, crowded_above(self->slices, self->count), certain);
}

static double mean_of(const kb_slice *slices, const double *times, size_t first, size_t end) {
    double ns = 0, calls = 0;
    for (size_t i = first; i < end; i++) {
        ns += times[i];
        calls += slices[i].calls;
    }
    return ns / calls;
}

double kb_samples_mean(const kb_samples *self) {
    size_t certain = 0;
    double *times = times_alone(self, &certain);
    const double mean = mean_of(self->slices, times, 0, self->count);
    free(times);
    return mean;
}

double kb_samples_typical(const kb_samples *self, size_t first) {
    double *times = kb_alloc(self->count - first, sizeof *times);
    for (size_t i = first; i < self->count; i++) {
        times[i - first] = self->slices[i].typical_ns / self->slices[i].calls;
    }
    const double median = kb_median_interval(times, self->count - first).middle;
    free(times);
    return median;
}

/* Two slices that follow each other mostly meet the same machine, and then that cancels. So one whose time is
 * in doubt, or that alone shared its core, counts as the other suggests, as far as its bounds allow. */
static void mend_round(const kb_slice *slices[2], double *times[2], double usual_ratio) {
    for (int side = 0; side < 2; side++) {
        const kb_slice *own = slices[side], *other = slices[!side];
        const double crowding = own->crowding / fmax(other->crowding, 1);
        const bool doubt = !is_certain(own, INFINITY), crowded = crowding > CROWDED;
        if ((doubt || crowded) && is_certain(other, INFINITY)) {
            const double least = (doubt ? own->least_ns : own->ns) /
                                 (crowded ? fmin(crowding * crowding, MOST_CROWDING_COST) : 1);
            const double suggested = side ? other->ns * usual_ratio : other->ns / usual_ratio;
            *times[side] = fmin(fmax(suggested, least), doubt ? own->most_ns : own->ns);
        }
    }
}

kb_paired kb_samples_pair_up(const kb_samples *before, const kb_samples *after, size_t first) {
    const size_t count = before->count - first;
    const kb_slice *old_slices = before->slices + first, *new_slices = after->slices + first;
    size_t certain = 0;
    double *old_times = own_times(old_slices, count, INFINITY, &certain);
    double *new_times = own_times(new_slices, count, INFINITY, &certain);
    double *typical = kb_alloc(count, sizeof *typical), *whole = kb_alloc(count, sizeof *whole);
    for (size_t i = 0; i < count; i++) {
        typical[i] = log(new_slices[i].typical_ns / old_slices[i].typical_ns);
        whole[i] = log(new_times[i] / old_times[i]);
    }
    const double usual_ratio = exp(kb_median_interval(whole, count).middle);
    for (size_t i = 0; i < count; i++) {
        mend_round((const kb_slice *[]){&old_slices[i], &new_slices[i]},
                   (double *[]){&old_times[i], &new_times[i]}, usual_ratio);
    }
    const kb_paired paired = {
        {mean_of(old_slices, old_times, 0, count), mean_of(new_slices, new_times, 0, count)},
        kb_median_interval(typical, count).middle};
    free(whole);
    free(typical);
    free(new_times);
    free(old_times);
    return paired;
}

static void summarise_tail(const kb_samples *self, double extra_ns, kb_timing *time) {
    double *sorted = kb_sorted(self->slowest_ns, self->slowest_count);
    const size_t last = self->slowest_count - 1;
    time->max_ns = sorted[last] + extra_ns;
    time->p99_ns = sorted[last - (size_t)fmin(self->laps / 100, (double)last)] + extra_ns;
    free(sorted);
}

void kb_samples_summarise(const kb_samples *self, double extra_ns, kb_timing *time) {
    size_t certain = 0;
    double *times = times_alone(self, &certain), clocked_ns = 0;
    /* Slices that only repeat the others' mean make it no surer. */
    const double weight =
        (double)self->count / self->calls * (certain ? (double)self->count / (double)certain : 1);
    const double mean = mean_of(self->slices, times, 0, self->count);
    free(time->samples_ns);
    time->samples_ns = kb_alloc(self->count, sizeof *time->samples_ns);
    time->sample_count = self->count;
    time->min_ns = INFINITY;
    for (size_t i = 0; i < self->count; i++) {
        const kb_slice *slice = &self->slices[i];
        time->samples_ns[i] = times[i] / slice->calls + extra_ns;
        time->min_ns = fmin(time->min_ns, time->samples_ns[i]);
        clocked_ns += slice->clocked_ns;
        /* Each slice's pull on the mean, whose spread is that of a ratio of two totals. */
        times[i] = mean + extra_ns + (times[i] - mean * slice->calls) * weight;
    }
    time->mean_ns = kb_mean_interval(times, self->count);
    time->mean_ns.low = fmin(fmax(time->mean_ns.low, time->min_ns), time->mean_ns.middle);
    const kb_interval median = kb_median_interval(time->samples_ns, self->count);
    time->median_ns = median.middle;
    time->low_ns = median.low;
    time->high_ns = median.high;
    time->calls = self->calls;
    time->lost = fmax(0, 1 - mean * self->calls / clocked_ns);
    summarise_tail(self, extra_ns, time);
    free(times);
}

double kb_samples_ratio_margin(const kb_samples *first, const kb_samples *second) {
    const size_t blocks = (size_t)fmin(MOST_BLOCKS, fmin((double)first->count, (double)second->count));
    double pulls[MOST_BLOCKS] = {0};
    for (int side = 0; side < 2; side++) {
        const kb_samples *own = side ? second : first;
        size_t certain = 0;
        double *times = times_alone(own, &certain);
        const double mean = mean_of(own->slices, times, 0, own->count);
        for (size_t i = 0; i < blocks; i++) {
            const double block =
                mean_of(own->slices, times, i * own->count / blocks, (i + 1) * own->count / blocks);
            pulls[i] += (side ? -block : block) / mean;
        }
        free(times);
    }
    const kb_interval spread = kb_mean_interval(pulls, blocks);
    return spread.high - spread.middle;
}
