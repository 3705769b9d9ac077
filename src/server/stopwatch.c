#include "server/stopwatch.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "server/call.h"
#include "server/offload.h"

void kb_stopwatch_init(kb_stopwatch *watch) {
    *watch = (kb_stopwatch){.cpus = kb_cpus_allowed(), .clock_cost_ns = -1};
}

/* The least, so that no call is ever credited with time that it took. */
static int64_t measure_clock_cost(void) {
    int64_t least = INT64_MAX;
    for (int i = 0; i < 64; i++) {
        int64_t start = kb_now_ns(), cost = kb_now_ns() - start;
        least = cost < least ? cost : least;
    }
    return least;
}

/* The process's threads, the calling one left out. */
static size_t list_other_threads(pid_t **ids) {
    size_t count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (const struct dirent *entry; tasks && (entry = readdir(tasks));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0 && id != getpid()) {
            KB_APPEND(*ids, count, id);
        }
    }
    if (tasks) {
        closedir(tasks);
    }
    return count;
}

/* After a pause, the scheduler may wake two of a pool's threads on one CPU, where they wait for each other.
 * OMP_PROC_BIND can't prevent that fairly: it confines a library that has its own pool to one CPU. So a
 * pool of just the right size gets a CPU a thread here, and any other is left to the scheduler. */
static void pin_threads(kb_stopwatch *watch, int threads) {
    pid_t *ids = NULL;
    const size_t others = list_other_threads(&ids);
    const bool pin = others + 1 == (size_t)threads && threads == watch->cpus.count;
    for (size_t i = 0; i < others && (pin || watch->threads_pinned); i++) {
        kb_cpus_confine(ids[i], pin ? (kb_cpu_list){watch->cpus.items + i + 1, 1} : watch->cpus);
    }
    if (pin) {
        kb_cpus_confine(0, (kb_cpu_list){watch->cpus.items, 1});
    }
    watch->threads_pinned = pin;
    free(ids);
}

static int time_on_host(const kb_stopwatch *watch, const kb_slot *slot, int64_t count, int64_t *ns) {
    const int64_t start = kb_now_ns();
    const int code = kb_call_repeatedly(slot->variant->run, slot->problem, slot->state, count);
    *ns += kb_now_ns() - start - watch->clock_cost_ns;
    return code;
}

static bool needs_refresh(const kb_slot *slot) {
    for (int i = 0; i < slot->tensor_count; i++) {
        if (slot->mappings[i].sets) {
            return true;
        }
    }
    return false;
}

static int empty_caches(const kb_stopwatch *watch, const kb_slot *slot) {
    if (kb_offload_evicts(slot)) {
        return slot->devices->api.evict(slot->problem, slot->state);
    }
    kb_evict(&watch->evictor, watch->cpus);
    (void)kb_now_ns(); /* the clock's own code and data went too */
    return KB_OK;
}

/* Adds the time of `count` calls to *ns, and returns the kernel's status. */
static int time_calls(kb_stopwatch *watch, kb_slot *slot, int64_t count, bool evict, int64_t *ns) {
    const int64_t together = evict || needs_refresh(slot) ? 1 : count;
    int code = KB_OK;
    for (int64_t done = 0; done < count && code == KB_OK; done += together) {
        for (int i = 0; i < slot->tensor_count; i++) {
            kb_mapping_refresh(&slot->mappings[i]);
        }
        if (slot->devices && (code = kb_offload_refresh(slot)) != KB_OK) {
            break;
        }
        if (evict && (code = empty_caches(watch, slot)) != KB_OK) {
            break;
        }
        code = slot->devices ? kb_offload_time(slot, together, ns) : time_on_host(watch, slot, together, ns);
    }
    return code;
}

kb_answer kb_stopwatch_time(kb_stopwatch *watch, kb_slot *slot, kb_lap *lap, kb_error *error) {
    if (lap->evict_bytes > 0 && !kb_offload_evicts(slot) &&
        !kb_evictor_reserve(&watch->evictor, (size_t)lap->evict_bytes, error)) {
        return KB_ANSWER_ERROR;
    }
    if (watch->clock_cost_ns < 0) {
        watch->clock_cost_ns = measure_clock_cost();
    }
    /* A driver's threads are no pool of the case's, even if their number fits. */
    if (slot->threads > 1 && !slot->devices) {
        pin_threads(watch, slot->threads);
    }
    int64_t ignored = 0;
    int code = time_calls(watch, slot, lap->untimed_calls, false, &ignored);
    if (code == KB_OK) {
        code = time_calls(watch, slot, lap->calls, lap->evict_bytes > 0, &lap->ns);
    }
    if (watch->threads_pinned) {
        /* Threads that a library starts later inherit this one's CPUs. */
        kb_cpus_confine(0, watch->cpus);
    }
    /* A coarse clock may not have ticked, and ratios of times need them positive. */
    lap->ns = lap->ns > 0 ? lap->ns : 1;
    return kb_slot_answer(slot, "run", code, error);
}
