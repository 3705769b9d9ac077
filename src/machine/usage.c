#include "machine/usage.h"

#include <ctype.h>
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"
#include "machine/host.h"
#include "machine/quota.h"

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
    if (cpu >= before->cpu_count || cpu >= after->cpu_count) {
        return (kb_cpu_usage){0};
    }
    return (kb_cpu_usage){fmax(0, after->cpus[cpu].busy - before->cpus[cpu].busy),
                          fmax(0, after->cpus[cpu].stolen - before->cpus[cpu].stolen)};
}
