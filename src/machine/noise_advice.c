/* One sentence for each source of noise, with its figure and its remedy. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"
#include "machine/noise.h"
#include "machine/quota.h"
#include "machine/topology.h"

/* Shares of the time spent timing, below which a median shrugs them off. */
static const double least_steal = 0.02, least_load = 0.05, least_sibling_load = 0.10;
/* One program that never rests, on any of the CPUs, holds up all threads at their next barrier. */
static const double least_busy_cpus = 0.5;

typedef struct evidence {
    const kb_noise *noise;
    const char *root;
    const kb_host *host;
} evidence;

static bool timed_on(const kb_noise *noise, int cpu) {
    return cpu < noise->cpu_count && noise->cpus[cpu].timed_on;
}

/* The counters move in ticks of 10 ms, so each spell is off by up to two. This is over four deviations. */
static double rounding(const kb_noise *noise) {
    return 0.02 + 0.03 * sqrt(noise->spells);
}

/* As a percentage of the time spent timing, or 0 if it is too little to matter or to tell. */
static double percent(const kb_noise *noise, double seconds, double least_share) {
    const bool matters = seconds > rounding(noise) && seconds >= least_share * noise->seconds;
    return matters ? 100 * fmin(1, seconds / noise->seconds) : 0;
}

static bool policy_is(const char *folder, const char *name, const char *wanted) {
    char *text = kb_sysfile_text(folder, name, "");
    const bool equal = text && strcmp(text, wanted) == 0;
    free(text);
    return equal;
}

/* With hardware P-states, "powersave" only passes the preference on, and "userspace" holds one speed. */
static char *describe_governor(const char *folder, int cpu) {
    const double low = (double)kb_sysfile_number(folder, "scaling_min_freq", "", 0) / 1e6;
    const double high = (double)kb_sysfile_number(folder, "scaling_max_freq", "", 0) / 1e6;
    char *governor = kb_sysfile_text(folder, "scaling_governor", ""), *message = NULL;
    if (governor && strcmp(governor, "performance") != 0 && strcmp(governor, "userspace") != 0 &&
        !policy_is(folder, "energy_performance_preference", "performance") && (low != high || high == 0)) {
        char *range = high > low ? kb_format(" (%.1f to %.1f GHz)", low, high) : kb_copy("");
        message = kb_format("The %s governor sets CPU %d's clock%s; hold it at the top with "
                            "\"sudo cpupower frequency-set -g performance\".",
                            governor, cpu, range);
        free(range);
    }
    free(governor);
    return message;
}

static char *governor(const evidence *seen) {
    char *message = NULL;
    for (int cpu = 0; cpu < seen->noise->cpu_count && !message; cpu++) {
        if (timed_on(seen->noise, cpu)) {
            char *folder = kb_format("%s/sys/devices/system/cpu/cpu%d/cpufreq", seen->root, cpu);
            message = describe_governor(folder, cpu);
            free(folder);
        }
    }
    return message;
}

static char *steal(const evidence *seen) {
    const double share = percent(seen->noise, seen->noise->stolen, least_steal);
    return share == 0 ? NULL
                      : kb_format("The hypervisor took %.0f%% of the CPU time (steal); use dedicated cores, "
                                  "or try when the host is quieter.",
                                  share);
}

static char *siblings(const evidence *seen) {
    const double share = percent(seen->noise, seen->noise->siblings_busy, least_sibling_load);
    return share == 0 ? NULL
                      : kb_format("Other programs kept the SMT siblings of the timed CPUs %.0f%% busy; stop "
                                  "them, or choose idle cores with taskset.",
                                  share);
}

/* Load on the CPUs of a many-threaded case shows exactly while a case with fewer threads leaves them alone.
 */
static double busy_cpus(const kb_noise *noise) {
    double sum = 0;
    for (const kb_cpu_watch *cpu = noise->cpus; cpu < noise->cpus + noise->cpu_count; cpu++) {
        if (cpu->timed_on && cpu->foreign_seconds > fmax(rounding(noise), least_load * cpu->spare_seconds)) {
            sum += fmin(1, cpu->foreign_seconds / cpu->spare_seconds);
        }
    }
    return sum;
}

static char *load(const evidence *seen) {
    static const char remedy[] = "stop them, or choose idle CPUs with taskset";
    const double share = percent(seen->noise, seen->noise->others_busy, least_load);
    if (share > 0) {
        return kb_format("Other programs took %.0f%% of the timed CPUs' time; %s.", share, remedy);
    }
    const double cpus = busy_cpus(seen->noise);
    return cpus < least_busy_cpus ? NULL
                                  : kb_format("Other programs kept %.1f of the %d timed CPUs busy; %s.", cpus,
                                              seen->noise->most_threads, remedy);
}

static char *quota(const evidence *seen) {
    static const char remedy[] = "raise it, or give kbench whole CPUs instead (a cpuset)";
    const double cpus = kb_quota_cpus(seen->root), throttles = (double)seen->noise->throttles;
    if (throttles > 0 && isfinite(cpus)) {
        return kb_format("A cgroup quota of %g CPU%s paused the work %.0f time%s; %s.", cpus, kb_plural(cpus),
                         throttles, kb_plural(throttles), remedy);
    }
    const bool binds = cpus < seen->host->cpu_count && cpus < seen->noise->most_threads + 1;
    return !binds ? NULL
                  : kb_format(
                        "A cgroup quota allows only %g of the %d CPUs, and pauses whatever exceeds it; %s.",
                        cpus, seen->host->cpu_count, remedy);
}

static char *core_types(const evidence *seen) {
    const kb_host *host = seen->host;
    const kb_cpu_list fastest = kb_topology_fastest(seen->root, host->cpus, host->cpu_count);
    int timed = 0, fast = 0;
    for (int i = 0; i < host->cpu_count; i++) {
        timed += timed_on(seen->noise, host->cpus[i]);
    }
    for (int i = 0; i < fastest.count; i++) {
        fast += timed_on(seen->noise, fastest.items[i]);
    }
    char *list = kb_cpu_list_text(fastest), *message = NULL;
    if (fast < timed) {
        message =
            kb_format("The timed cores are of mixed types, %d fast and %d slower, and threads wait for the "
                      "slowest; keep to the fast ones with \"taskset -c %s\".",
                      fast, timed - fast, list);
    }
    free(list);
    free(fastest.items);
    return message;
}

cJSON *kb_noise_json(const kb_noise *noise, const char *root, const kb_host *host) {
    static const struct {
        const char *name;
        char *(*describe)(const evidence *);
    } sources[] = {{"load", load},   {"smt", siblings},      {"steal", steal},
                   {"quota", quota}, {"governor", governor}, {"core_types", core_types}};
    cJSON *json = kb_must(cJSON_CreateArray());
    for (size_t i = 0; i < KB_COUNT(sources); i++) {
        char *message = sources[i].describe(&(evidence){noise, root, host});
        if (message) {
            cJSON *item = kb_must(cJSON_CreateObject());
            kb_json_add_text(item, "source", sources[i].name);
            kb_json_add_text(item, "message", message);
            cJSON_AddItemToArray(json, item);
        }
        free(message);
    }
    return json;
}
