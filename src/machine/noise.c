#include "machine/noise.h"

#include <ctype.h>
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"

/* The columns of /proc/stat. */
enum {
    USER,
    NICE,
    SYSTEM,
    STEAL = 7,
    COLUMNS,
};

/* Interrupts are left out of `busy`: many are the workers' own, and no process is charged for them. */
static void add_cpu(kb_usage *usage, char *line) {
    const long cpu = strtol(line, &line, 10);
    double seconds[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) {
        seconds[i] = strtod(line, &line) / (double)sysconf(_SC_CLK_TCK);
    }
    while (usage->cpu_count <= cpu && cpu < KB_MOST_CPUS) {
        KB_APPEND(usage->cpus, usage->cpu_count, (kb_cpu_usage){NAN, NAN});
    }
    if (cpu < usage->cpu_count) {
        usage->cpus[cpu] = (kb_cpu_usage){seconds[USER] + seconds[NICE] + seconds[SYSTEM], seconds[STEAL]};
    }
}

static void read_cpus(const char *root, kb_usage *usage) {
    char *path = kb_format("%s/proc/stat", root), *line = NULL;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file) {
        return;
    }
    size_t capacity = 0;
    while (getline(&line, &capacity, file) >= 0 && strncmp(line, "cpu", 3) == 0) {
        if (isdigit((unsigned char)line[3])) {
            add_cpu(usage, line + 3);
        }
    }
    free(line);
    fclose(file);
}

/* False if the system doesn't list them. */
static bool list_children(const char *process, kb_strings *pids) {
    char *pattern = kb_format("/proc/%s/task/*/children", process);
    glob_t found = {0};
    const bool listed = glob(pattern, 0, NULL, &found) == 0;
    for (size_t i = 0; listed && i < found.gl_pathc; i++) {
        char *line = kb_sysfile_text("", found.gl_pathv[i], "");
        kb_strings_split(pids, line ? line : "", " ");
        free(line);
    }
    globfree(&found);
    free(pattern);
    return listed;
}

/* A wrapper's child is killed along with it, and its time is then added to nobody's. */
static double seconds_of_child(const char *pid) {
    kb_strings grandchildren = {0};
    list_children(pid, &grandchildren);
    const bool wrapper = grandchildren.count > 0;
    kb_strings_free(&grandchildren);
    clockid_t clock = 0;
    struct timespec used;
    if (wrapper || clock_getcpuclockid((pid_t)strtol(pid, NULL, 10), &clock) != 0 ||
        clock_gettime(clock, &used) != 0) {
        return NAN;
    }
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

static double seconds_used(int who) {
    struct rusage used = {0};
    getrusage(who, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
           (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1e-6;
}

static double own_seconds(void) {
    kb_strings children = {0};
    double seconds =
        list_children("self", &children) ? seconds_used(RUSAGE_SELF) + seconds_used(RUSAGE_CHILDREN) : NAN;
    for (size_t i = 0; i < children.count; i++) {
        seconds += seconds_of_child(children.items[i]);
    }
    kb_strings_free(&children);
    return seconds;
}

kb_usage kb_usage_read(const char *root) {
    kb_usage usage = {.throttles = kb_quota_throttles(root), .own = own_seconds(), .now = kb_now_seconds()};
    read_cpus(root, &usage);
    return usage;
}

/* fmax also turns the NAN of an offline CPU into 0. */
kb_cpu_usage kb_usage_between(const kb_usage *before, const kb_usage *after, int cpu) {
    if (cpu < 0 || cpu >= before->cpu_count || cpu >= after->cpu_count) {
        return (kb_cpu_usage){0};
    }
    return (kb_cpu_usage){fmax(0, after->cpus[cpu].busy - before->cpus[cpu].busy),
                          fmax(0, after->cpus[cpu].stolen - before->cpus[cpu].stolen)};
}

static kb_cpu_watch *watch_of(kb_noise *noise, int cpu) {
    while (noise->cpu_count <= cpu) {
        KB_APPEND(noise->cpus, noise->cpu_count, (kb_cpu_watch){0});
    }
    return &noise->cpus[cpu];
}

static void count_as_timed_on(kb_noise *noise, kb_cpu_list cpus) {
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
static double sibling_busy(const kb_host *host, const kb_usage *before, const kb_usage *after,
                           kb_cpu_list cpus, int cpu) {
    double busy = 0;
    for (int other = 0; other < host->place_count; other++) {
        if (host->places[other].core == host->places[cpu].core && !holds(cpus, other)) {
            busy = fmax(busy, kb_usage_between(before, after, other).busy);
        }
    }
    return busy;
}

void kb_noise_add(kb_noise *noise, const kb_host *host, const kb_usage *before, const kb_usage *after,
                  kb_cpu_list cpus) {
    const double seconds = after->now - before->now;
    noise->seconds += seconds;
    noise->spells++;
    noise->throttles += after->throttles - before->throttles;
    count_as_timed_on(noise, cpus);
    double others = before->own - after->own;
    for (int i = 0; i < cpus.count; i++) {
        const kb_cpu_usage used = kb_usage_between(before, after, cpus.items[i]);
        others += used.busy;
        noise->stolen += used.stolen / cpus.count;
        noise->siblings_busy += sibling_busy(host, before, after, cpus, cpus.items[i]) / cpus.count;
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

void kb_noise_stop(kb_noise *noise, const kb_host *host, kb_cpu_list cpus) {
    kb_usage end = kb_usage_read("");
    kb_noise_add(noise, host, &noise->start, &end, cpus);
    free(end.cpus);
    free(noise->start.cpus);
    noise->start = (kb_usage){0};
}

void kb_noise_free(kb_noise *noise) {
    free(noise->cpus);
    *noise = (kb_noise){0};
}

/* The rest gives one sentence for each source of noise, with its figure and its remedy. */

/* Shares of the time spent timing, below which a median shrugs them off. */
static const double least_steal = 0.02, least_load = 0.05, least_sibling_load = 0.10;
/* One program that never rests, on any of the CPUs, holds up all threads at their next barrier. */
static const double least_busy_cpus = 0.5;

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

static char *governor(const kb_noise *noise, const kb_host *host) {
    char *message = NULL;
    for (int cpu = 0; cpu < noise->cpu_count && !message; cpu++) {
        if (timed_on(noise, cpu)) {
            char *folder = kb_format("%s/sys/devices/system/cpu/cpu%d/cpufreq", host->root, cpu);
            message = describe_governor(folder, cpu);
            free(folder);
        }
    }
    return message;
}

static char *steal(const kb_noise *noise, const kb_host *host) {
    (void)host;
    const double share = percent(noise, noise->stolen, least_steal);
    return share == 0 ? NULL
                      : kb_format("The hypervisor took %.0f%% of the CPU time (steal); use dedicated cores, "
                                  "or try when the host is quieter.",
                                  share);
}

static char *siblings(const kb_noise *noise, const kb_host *host) {
    (void)host;
    const double share = percent(noise, noise->siblings_busy, least_sibling_load);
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

static char *load(const kb_noise *noise, const kb_host *host) {
    (void)host;
    static const char remedy[] = "stop them, or choose idle CPUs with taskset";
    const double share = percent(noise, noise->others_busy, least_load);
    if (share > 0) {
        return kb_format("Other programs took %.0f%% of the timed CPUs' time; %s.", share, remedy);
    }
    const double cpus = busy_cpus(noise);
    return cpus < least_busy_cpus ? NULL
                                  : kb_format("Other programs kept %.1f of the %d timed CPUs busy; %s.", cpus,
                                              noise->most_threads, remedy);
}

static char *quota(const kb_noise *noise, const kb_host *host) {
    static const char remedy[] = "raise it, or give kbench whole CPUs instead (a cpuset)";
    const double cpus = kb_quota_cpus(host->root), throttles = (double)noise->throttles;
    if (throttles > 0 && isfinite(cpus)) {
        return kb_format("A cgroup quota of %g CPU%s paused the work %.0f time%s; %s.", cpus, kb_plural(cpus),
                         throttles, kb_plural(throttles), remedy);
    }
    const bool binds = cpus < host->cpu_count && cpus < noise->most_threads + 1;
    return !binds ? NULL
                  : kb_format(
                        "A cgroup quota allows only %g of the %d CPUs, and pauses whatever exceeds it; %s.",
                        cpus, host->cpu_count, remedy);
}

static char *core_types(const kb_noise *noise, const kb_host *host) {
    kb_cpu_list fastest = {0};
    int timed = 0, fast = 0;
    for (int cpu = 0; cpu < host->place_count; cpu++) {
        timed += timed_on(noise, cpu);
        if (host->places[cpu].fast) {
            fast += timed_on(noise, cpu);
            KB_APPEND(fastest.items, fastest.count, cpu);
        }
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

cJSON *kb_noise_json(const kb_noise *noise, const kb_host *host) {
    static const struct {
        const char *name;
        char *(*describe)(const kb_noise *, const kb_host *);
    } sources[] = {{"load", load},   {"smt", siblings},      {"steal", steal},
                   {"quota", quota}, {"governor", governor}, {"core_types", core_types}};
    cJSON *json = kb_must(cJSON_CreateArray());
    for (size_t i = 0; i < KB_COUNT(sources); i++) {
        char *message = sources[i].describe(noise, host);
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

cJSON *kb_noise_sample(const kb_host *host) {
    const double sample_seconds = 0.2;
    const kb_cpu_list first = {host->cpus, 1};
    kb_noise noise = {0};
    kb_cpus_confine(0, first);
    kb_noise_start(&noise);
    /* Time is stolen only from a CPU that has work. */
    while (kb_now_seconds() < noise.start.now + sample_seconds) {
    }
    kb_noise_stop(&noise, host, first);
    kb_cpus_confine(0, (kb_cpu_list){host->cpus, host->cpu_count});
    count_as_timed_on(&noise, (kb_cpu_list){host->cpus, host->all_threads});
    cJSON *json = kb_noise_json(&noise, host);
    kb_noise_free(&noise);
    return json;
}
