#include "worker/own_time.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"
#include "kbench/sizes.h"

static void add_thread(kb_stretch *self, pid_t id, kb_thread *known, size_t known_count) {
    kb_thread thread = {.id = id, .schedstat = -1};
    for (size_t i = 0; i < known_count; i++) {
        if (known[i].id == id) {
            thread.schedstat = known[i].schedstat;
            known[i].schedstat = -1;
        }
    }
    if (thread.schedstat < 0) {
        char *path = kb_format("/proc/self/task/%d/schedstat", (int)id);
        thread.schedstat = open(path, O_RDONLY | O_CLOEXEC);
        free(path);
    }
    KB_APPEND(self->threads, self->count, thread);
}

void kb_stretch_find_threads(kb_stretch *self) {
    kb_thread *known = self->threads;
    const size_t known_count = self->count;
    self->threads = NULL;
    self->count = 0;
    add_thread(self, getpid(), known, known_count);
    DIR *tasks = opendir("/proc/self/task");
    for (const struct dirent *entry; tasks && (entry = readdir(tasks));) {
        const pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0 && id != self->threads[0].id) {
            add_thread(self, id, known, known_count);
        }
    }
    if (tasks) {
        closedir(tasks);
    }
    for (size_t i = 0; i < known_count; i++) {
        if (known[i].schedstat >= 0) {
            close(known[i].schedstat);
        }
    }
    free(known);
}

static int64_t read_clock(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Linux's clock for a thread's time on a CPU. pthread_getcpuclockid needs a handle that only its library has.
 */
static int64_t read_running(pid_t thread) {
    return read_clock((clockid_t)(~(unsigned)thread << 3 | 6));
}

static void read_queue(const kb_thread *thread, kb_thread_counters *counters) {
    char text[80] = "", *rest = text;
    if (pread(thread->schedstat, text, sizeof text - 1, 0) > 0) {
        (void)strtoll(rest, &rest, 10);
        counters->queued = strtoll(rest, &rest, 10);
        counters->arrivals = strtoll(rest, NULL, 10);
    }
}

static int64_t count_sleeps(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

/* Reading a thread's clock brings the process's up to date. It may also end the thread's turn on the CPU, so
 * `now` is read inside it. */
void kb_stretch_start(kb_stretch *self) {
    self->wall = kb_now_ns();
    self->sleeps = count_sleeps();
    for (size_t i = self->count; i-- > 0;) {
        kb_thread *thread = &self->threads[i];
        read_queue(thread, &thread->start);
        thread->start.running = read_running(thread->id);
        thread->start.now = kb_now_ns();
    }
    self->running = read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void kb_stretch_end(kb_stretch *self) {
    for (size_t i = 0; i < self->count; i++) {
        kb_thread *thread = &self->threads[i];
        kb_thread_counters end = {.now = kb_now_ns()};
        end.running = read_running(thread->id);
        read_queue(thread, &end);
        thread->used =
            (kb_thread_counters){end.now - thread->start.now, end.running - thread->start.running,
                                 end.queued - thread->start.queued, end.arrivals - thread->start.arrivals};
    }
    self->running = read_clock(CLOCK_PROCESS_CPUTIME_ID) - self->running;
    self->sleeps = count_sleeps() - self->sleeps;
    self->wall = kb_now_ns() - self->wall;
}

/* A thread that wanted a CPU throughout lost whatever it didn't run, which covers steal time and quotas. One
 * that may have slept lost only its waits in the run queue. */
static int64_t lost_by(const kb_stretch *self, size_t index) {
    const kb_thread *thread = &self->threads[index];
    const kb_thread_counters used = thread->used;
    if (thread->start.arrivals == 0 || used.running < 0) {
        return 0;
    }
    const bool awake = self->sleeps == 0 && used.running > 0 && (index == 0 || used.arrivals == 0);
    return kb_max(0, kb_min(used.now - used.running, awake ? INT64_MAX : used.queued));
}

/* Their work would pass for another program's. */
static bool has_children(void) {
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

kb_own_time kb_own_time_of(const kb_stretch *self, int64_t clocked) {
    int64_t longest = 0, total = 0;
    for (size_t i = 0; i < self->count; i++) {
        longest = kb_max(longest, lost_by(self, i));
        total += lost_by(self, i);
    }
    /* Threads that share CPUs also wait for each other. */
    const int64_t possible = total == 0 || has_children() ? 0
                             : self->pinned               ? total
                                            : kb_max(0, self->wall - self->running / self->cpus);
    /* One thread's loss holds the others up, or else they work on; several may overlap, or else add up. And
     * some of it may have fallen outside the clock. */
    const int64_t likely = kb_max(0, kb_min(longest, possible) - (self->wall - clocked));
    return (kb_own_time){.ns = clocked - likely,
                         .least = kb_max(0, clocked - kb_min(total, possible)),
                         .most = self->cpus > 1 && self->count > 1 ? clocked : clocked - likely};
}

/* A busy sibling takes half of the slots for instructions, and hardly delays a chain of dependent ones. */
double kb_read_crowding(void) {
    const int64_t start = kb_now_ns();
    uint64_t link = (uint64_t)start;
    for (int i = 0; i < 400; i++) {
        link = link * link + 1;
        __asm__ volatile("" : "+r"(link));
    }
    const int64_t middle = kb_now_ns();
    for (int i = 0; i < 150; i++) {
        __asm__ volatile(".rept 60\n\tnop\n\t.endr");
    }
    return (double)(kb_now_ns() - middle) / (double)kb_max(1, middle - start);
}

static bool is_granted(kb_cpu_list granted, long cpu) {
    for (int i = 0; i < granted.count; i++) {
        if (granted.items[i] == cpu) {
            return true;
        }
    }
    return false;
}

/* Where the thread last ran, or -1. */
static long last_cpu(pid_t thread) {
    enum {
        FIELDS_AFTER_NAME = 37
    };
    char *folder = kb_format("/proc/self/task/%d", (int)thread), *line = kb_sysfile_text(folder, "stat", "");
    const char *field = line ? strrchr(line, ')') : NULL;
    for (int i = 0; field && i < FIELDS_AFTER_NAME; i++) {
        field = strchr(field + 1, ' ');
    }
    const long cpu = field ? strtol(field, NULL, 10) : -1;
    free(line);
    free(folder);
    return cpu;
}

static bool may_leave(pid_t thread, kb_cpu_list granted) {
    cpu_set_t own;
    if (sched_getaffinity(thread, sizeof own, &own) != 0) {
        return true;
    }
    for (int i = 0; i < granted.count; i++) {
        CPU_CLR((size_t)granted.items[i], &own);
    }
    return CPU_COUNT(&own) > 0;
}

char *kb_stretch_trespass(const kb_stretch *self, kb_cpu_list granted) {
    /* This sees threads that are gone by now. A system that counts no arrivals has only coarse clocks. */
    const double busy = (double)self->running / ((double)self->wall + 1e5);
    const bool too_busy = self->threads[0].start.arrivals > 0 && busy > granted.count + 0.25;
    char *deed = too_busy ? kb_format("it kept %.1f CPUs busy", busy) : NULL;
    for (size_t i = 0; i < self->count && !deed; i++) {
        const kb_thread *thread = &self->threads[i];
        const long cpu =
            thread->used.running > 0 && may_leave(thread->id, granted) ? last_cpu(thread->id) : -1;
        deed = cpu >= 0 && !is_granted(granted, cpu) ? kb_format("a thread ran on CPU %ld", cpu) : NULL;
    }
    if (!deed) {
        return NULL;
    }
    char *list = kb_cpu_list_text(granted);
    char *text = kb_format("runs on CPUs that the case didn't grant: %s, and it has only CPU%s %s; take the "
                           "count from the problem's `threads`, and the CPUs from sched_getaffinity",
                           deed, kb_plural(granted.count), list);
    free(list);
    free(deed);
    return text;
}
