#include "machine/noise.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/system.h"
#include "machine/topology.h"

static const double sample_seconds = 0.2;

static kb_cpu_watch *watch_of(kb_noise *noise, int cpu) {
    while (noise->cpu_count <= cpu) {
        KB_APPEND(noise->cpus, noise->cpu_count, (kb_cpu_watch){0});
    }
    return &noise->cpus[cpu];
}

void kb_noise_include(kb_noise *noise, kb_cpu_list cpus) {
    noise->most_threads = cpus.count > noise->most_threads ? cpus.count : noise->most_threads;
    for (int i = 0; i < cpus.count; i++) {
        watch_of(noise, cpus.items[i])->timed_on = true;
    }
}

static bool holds(kb_cpu_list cpus, int cpu) {
    for (int i = 0; i < cpus.count; i++) {
        if (cpus.items[i] == cpu) {
            return true;
        }
    }
    return false;
}

/* The time of the busiest hardware thread that shares a core with `cpu`, and isn't itself timed on. */
static double sibling_busy(const char *root, const kb_usage *before, const kb_usage *after, kb_cpu_list cpus,
                           int cpu) {
    const kb_cpu_list siblings = kb_topology_siblings(root, cpu, after->cpu_count);
    double busy = 0;
    for (int i = 0; i < siblings.count; i++) {
        if (!holds(cpus, siblings.items[i])) {
            busy = fmax(busy, kb_usage_between(before, after, siblings.items[i]).busy);
        }
    }
    free(siblings.items);
    return busy;
}

void kb_noise_add(kb_noise *noise, const char *root, const kb_usage *before, const kb_usage *after,
                  kb_cpu_list cpus) {
    const double seconds = after->now - before->now;
    noise->seconds += seconds;
    noise->spells++;
    noise->throttles += after->throttles - before->throttles;
    kb_noise_include(noise, cpus);
    double others = before->own - after->own;
    for (int i = 0; i < cpus.count; i++) {
        const kb_cpu_usage used = kb_usage_between(before, after, cpus.items[i]);
        others += used.busy;
        noise->stolen += used.stolen / cpus.count;
        noise->siblings_busy += sibling_busy(root, before, after, cpus, cpus.items[i]) / cpus.count;
    }
    /* Negative amounts stay, so that the rounding to ticks cancels out. */
    noise->others_busy += isnan(others) ? 0 : others / cpus.count;
    for (int cpu = 0; cpu < after->cpu_count; cpu++) {
        if (!holds(cpus, cpu)) {
            kb_cpu_watch *watch = watch_of(noise, cpu);
            watch->spare_seconds += seconds;
            watch->foreign_seconds += kb_usage_between(before, after, cpu).busy;
        }
    }
}

void kb_noise_start(kb_noise *noise) {
    noise->start = kb_usage_read("");
}

void kb_noise_stop(kb_noise *noise, kb_cpu_list cpus) {
    kb_usage end = kb_usage_read("");
    kb_noise_add(noise, "", &noise->start, &end, cpus);
    free(end.cpus);
    free(noise->start.cpus);
    noise->start = (kb_usage){0};
}

void kb_noise_free(kb_noise *noise) {
    free(noise->cpus);
    *noise = (kb_noise){0};
}

cJSON *kb_noise_sample(const kb_host *host) {
    const kb_cpu_list first = {host->cpus, 1};
    kb_noise noise = {0};
    kb_cpus_confine(0, first);
    kb_noise_start(&noise);
    /* Time is stolen only from a CPU that has work. */
    while (kb_now_seconds() < noise.start.now + sample_seconds) {
    }
    kb_noise_stop(&noise, first);
    kb_cpus_confine(0, (kb_cpu_list){host->cpus, host->cpu_count});
    kb_noise_include(&noise, (kb_cpu_list){host->cpus, host->all_threads});
    cJSON *json = kb_noise_json(&noise, "", host);
    kb_noise_free(&noise);
    return json;
}
