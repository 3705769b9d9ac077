/* The providers of a run, the variants that they offer, and their workers. At most one worker runs at a
 * time; the others are paused. */
#ifndef KB_SUPERVISOR_POOL_H
#define KB_SUPERVISOR_POOL_H

#include "machine/host.h"
#include "machine/noise.h"
#include "supervisor/library_name.h"
#include "supervisor/process.h"
#include "tensor/placement.h"

/* Workers for more thread counts than this take each other's place. */
enum {
    KB_WORKERS_KEPT = 4
};

typedef struct kb_worker {
    kb_process process;
    int threads;
} kb_worker;

typedef struct kb_provider kb_provider;

/* One variant of one provider. */
typedef struct kb_variant_info {
    kb_provider *provider;
    const char *family;
    const char *own_name; /* what the worker calls it */
    char *name;           /* what the user does */
    const char *isa;      /* or NULL */
    const char *unusable; /* why that ISA can't run, or NULL */
    int64_t alignment, overread;
    uint32_t winograd;
    bool not_reentrant;
    size_t cases_checked;
    const cJSON *listed; /* its entry in the provider's listing */
    const cJSON *device; /* that it computes on, with "name", "type" and "driver"; or NULL */
} kb_variant_info;

/* One source of variants: a kbench binary's own, a plugin, or a CBLAS library. */
struct kb_provider {
    kb_strings command;
    char *library;            /* what the worker opens, or NULL for its own kernels */
    char *argument;           /* how the user named it, or NULL */
    bool only_families;       /* its worker leaves the variants alone */
    char *isa;                /* that --isa caps it to, or NULL */
    kb_strings settings;      /* NAME=VALUE, for that cap */
    const char *cpu;          /* the one of --target that it runs on, or NULL */
    kb_provider *counterpart; /* on the other side of `ab`, or NULL */
    bool is_old;              /* side of `ab` */
    /* The worker's "kind" (builtin, plugin or cblas), "isas", "build", "variants" and "libraries". */
    cJSON *listing;
    kb_variant_info *variants;
    size_t variant_count;

    kb_worker workers[KB_WORKERS_KEPT];
    size_t next_replaced;
    size_t echo_budget;
    int64_t file_stamp; /* tells whether it was rebuilt meanwhile */
};

typedef struct kb_pool {
    kb_host host;
    kb_noise noise;
    kb_arena arena;
    kb_strings command; /* starts a worker of this build */
    bool emulated;      /* that command is the user's, or --target's */
    bool timed;
    const char *device;         /* --device, or NULL; set it before adding a library */
    const kb_built_list *built; /* what stands for each source file, or NULL; likewise */
    kb_provider **providers;
    size_t provider_count;
    kb_process *running;
    int64_t most_worker_bytes; /* during a huge case; otherwise 0 */
    bool sharing_cpu;
    int shared_cpu;
} kb_pool;

/* `worker_command` is --worker, or NULL. Workers that will be `timed` are pinned. Close it in any case. */
bool kb_pool_open(kb_pool *pool, const char *worker_command, bool timed, kb_error *error);
void kb_pool_close(kb_pool *pool);

/* Each loads the provider in a worker, and returns NULL on failure. `binary` NULL is this build. */
kb_provider *kb_pool_add_binary(kb_pool *pool, const char *binary, kb_error *error);
/* `argument` is [LABEL=]PATH. */
kb_provider *kb_pool_add_library(kb_pool *pool, const char *argument, kb_error *error);
/* The same, but only to see that its families load. */
kb_provider *kb_pool_add_families(kb_pool *pool, const char *argument, kb_error *error);
/* The same, with `settings`, which it takes over, in its environment. Its variants are called NAME.ISA. */
kb_provider *kb_pool_add_capped(kb_pool *pool, const char *argument, const char *isa, kb_strings settings,
                                kb_error *error);
void kb_pool_remove(kb_pool *pool, size_t index);
/* Whether one --lib gave both, as it does for each cap or emulated CPU. */
bool kb_same_library(const kb_provider *one, const kb_provider *other);
bool kb_provider_has_families(const kb_provider *provider);
bool kb_provider_is(const kb_provider *provider, const char *kind);
/* A shipped plugin, or a CBLAS library of the system. */
bool kb_provider_is_peer(const kb_provider *provider);
/* Its library, or else its binary. */
const char *kb_provider_file(const kb_provider *provider);
/* NULL if it has no such variant. */
const kb_variant_info *kb_provider_find(const kb_provider *provider, const char *family, const char *name);

/* The CPUs of a worker with that many threads. The list is the pool's. */
kb_cpu_list kb_pool_cpus(const kb_pool *pool, int threads);
/* While this is on, the supervisor and untimed one-thread workers keep to one CPU. They never run at once,
 * and waking another CPU for each request takes longer than a small case's call. */
void kb_pool_share_cpu(kb_pool *pool, bool on);
/* Asks the provider's worker for that thread count, starting one if there is none. Frees `request`. */
kb_reply kb_pool_ask(kb_pool *pool, kb_provider *provider, int threads, cJSON *request,
                     double timeout_seconds);
/* Its process id, or 0 if there is none. */
pid_t kb_pool_worker_id(kb_provider *provider, int threads);
/* Kills that worker, if there is one, so that the next request gets a fresh one. */
void kb_pool_retire(kb_provider *provider, int threads);
/* Pauses the running worker too. */
void kb_pool_rest(kb_pool *pool);

/* Appends every file that the provider's workers have loaded to a JSON array, their program first. */
void kb_pool_add_libraries(kb_pool *pool, kb_provider *provider, cJSON *all);

/* The devices that a run computes on. */

/* --device must have had a library to apply to. */
bool kb_validate_device_choice(const kb_pool *pool, kb_error *error);
/* Adds "devices" to a report's "machine", if any variant has one. */
void kb_add_machine_devices(const kb_pool *pool, cJSON *machine);

#endif
