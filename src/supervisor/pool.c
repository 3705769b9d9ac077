#include "supervisor/pool.h"

#include <omp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "compile/compile.h"
#include "family/registry.h"

enum {
    LOAD_SECONDS = 60,
    ECHO_BYTES = 16 << 10,
};

bool kb_pool_open(kb_pool *pool, const char *worker_command, bool timed, kb_error *error) {
    *pool = (kb_pool){.arena.fd = -1, .emulated = worker_command != NULL, .timed = timed};
    kb_host_probe(&pool->host);
    if (worker_command) {
        kb_strings_split(&pool->command, worker_command, " \t\n");
    } else {
        char *self = kb_own_path();
        kb_strings_add(&pool->command, self);
        free(self);
    }
    if (pool->command.count == 0) {
        return KB_FAIL(error, KB_EXIT_USAGE, "--worker needs a command that ends in a kbench binary");
    }
    return kb_arena_open(&pool->arena, error);
}

static void close_provider(kb_provider *provider) {
    for (size_t i = 0; i < KB_WORKERS_KEPT; i++) {
        kb_process_finish(&provider->workers[i].process);
    }
    for (size_t i = 0; i < provider->variant_count; i++) {
        free(provider->variants[i].name);
    }
    free(provider->variants);
    cJSON_Delete(provider->listing);
    free(provider->argument);
    free(provider->library);
    free(provider->isa);
    kb_strings_free(&provider->settings);
    kb_strings_free(&provider->command);
    free(provider);
}

void kb_pool_close(kb_pool *pool) {
    for (size_t i = 0; i < pool->provider_count; i++) {
        close_provider(pool->providers[i]);
    }
    free(pool->providers);
    kb_strings_free(&pool->command);
    kb_arena_close(&pool->arena);
    kb_noise_free(&pool->noise);
    kb_host_free(&pool->host);
}

void kb_pool_remove(kb_pool *pool, size_t index) {
    kb_pool_rest(pool);
    close_provider(pool->providers[index]);
    for (pool->provider_count--; index < pool->provider_count; index++) {
        pool->providers[index] = pool->providers[index + 1];
    }
}

kb_cpu_list kb_pool_cpus(const kb_pool *pool, int threads) {
    bool all = !pool->timed || threads > pool->host.cpu_count;
    return (kb_cpu_list){pool->host.cpus, all ? pool->host.cpu_count : threads};
}

void kb_pool_share_cpu(kb_pool *pool, bool on) {
    /* Chosen anew each time, so that the scheduler can still move two runs apart. */
    pool->shared_cpu = sched_getcpu();
    on = on && !pool->timed && pool->shared_cpu >= 0;
    if (on || pool->sharing_cpu) {
        /* A thread that OpenMP started meanwhile would stay on that CPU for good. */
        omp_set_max_active_levels(on ? 0 : 1);
        kb_cpus_confine(0, on ? (kb_cpu_list){&pool->shared_cpu, 1} : kb_pool_cpus(pool, 1));
    }
    pool->sharing_cpu = on;
}

static void follow_supervisor(kb_pool *pool, kb_process *process) {
    if (process->confined != pool->sharing_cpu || (process->confined && process->cpu != pool->shared_cpu)) {
        process->confined = pool->sharing_cpu;
        process->cpu = pool->shared_cpu;
        kb_cpus_confine(process->pid,
                        process->confined ? (kb_cpu_list){&process->cpu, 1} : kb_pool_cpus(pool, 1));
    }
}

void kb_pool_rest(kb_pool *pool) {
    if (pool->running) {
        kb_process_pause(pool->running);
        pool->running = NULL;
    }
}

static cJSON *request_for(const char *op) {
    cJSON *request = cJSON_CreateObject();
    cJSON_AddStringToObject(request, "op", op);
    return request;
}

const char *kb_provider_file(const kb_provider *provider) {
    return provider->library ? provider->library : provider->command.items[provider->command.count - 1];
}

static int64_t file_stamp(const kb_provider *provider) {
    struct stat file;
    return stat(kb_provider_file(provider), &file) ? 0
                                                   : file.st_mtim.tv_sec * 1000000000 + file.st_mtim.tv_nsec;
}

static void explain_load(const kb_provider *provider, const kb_reply *reply, kb_error *error) {
    if (reply->outcome == KB_REPLY_INTERRUPTED) {
        kb_error_set(error, KB_EXIT_SIGNAL + kb_interrupted(), "interrupted");
    } else if (reply->outcome < KB_REPLY_DIED) {
        kb_error_set(error, KB_EXIT_USAGE, "%s", reply->reason);
    } else {
        kb_error_set(error, KB_EXIT_USAGE, "%s %s%s%s",
                     provider->library ? "while loading, it" : "it didn't answer as a kbench worker: it",
                     reply->reason, *reply->last_line ? "; its last words: " : "", reply->last_line);
    }
}

/* The judge's build of a family is for this machine, which the worker's may not be. */
static void lend_built_families(const kb_pool *pool, cJSON *request) {
    cJSON *lenders = cJSON_GetObjectItemCaseSensitive(request, "families");
    for (int i = kb_builtin_count(); lenders && i < kb_family_count(); i++) {
        /* What is built for a shared library is only the glue of --call. */
        const char *argument = kb_plugin_family_of(kb_family_at(i))->argument;
        const char *library = kb_language_of(argument) ? kb_built_find(pool->built, argument) : NULL;
        if (library) {
            cJSON_ReplaceItemInObjectCaseSensitive(lenders, kb_family_at(i)->name,
                                                   cJSON_CreateString(library));
        }
    }
}

static bool start_worker(kb_pool *pool, kb_provider *provider, kb_worker *worker, kb_error *error) {
    if (file_stamp(provider) != provider->file_stamp) {
        return KB_FAIL(error, KB_EXIT_MACHINE, "%s has changed since the run began",
                       kb_provider_file(provider));
    }
    const kb_launch launch = {&provider->command, worker->threads, kb_pool_cpus(pool, worker->threads),
                              pool->timed,        pool->arena.fd,  &provider->echo_budget};
    if (!kb_process_start(&worker->process, &launch, error)) {
        return false;
    }
    cJSON *request = request_for("load");
    kb_json_add_whole(request, "protocol", KB_PROTOCOL_VERSION);
    if (provider->library) {
        cJSON_AddStringToObject(request, "library", provider->library);
        kb_request_families(request, provider->only_families);
        lend_built_families(pool, request);
        kb_json_add_text(request, "device", pool->device);
    }
    if (provider->settings.count) {
        kb_json_add_strings(request, "environment", &provider->settings);
    }
    kb_reply reply = kb_process_ask(&worker->process, request, LOAD_SECONDS);
    const int64_t theirs = kb_json_whole(reply.body, "protocol", 0);
    if (reply.outcome == KB_REPLY_OK && theirs != KB_PROTOCOL_VERSION) {
        reply.outcome = KB_REPLY_ERROR;
        snprintf(reply.reason, sizeof reply.reason,
                 "its protocol is %s than this kbench's, so the two can't work together. Build both from "
                 "revisions with one protocol, or `run` each with -o FILE.json and `compare` the two files",
                 theirs > KB_PROTOCOL_VERSION ? "newer" : "older");
    }
    if (reply.outcome != KB_REPLY_OK) {
        explain_load(provider, &reply, error);
        kb_process_kill(&worker->process);
    }
    cJSON_Delete(reply.body);
    return reply.outcome == KB_REPLY_OK;
}

static kb_worker *find_worker(kb_provider *provider, int threads) {
    for (size_t i = 0; i < KB_WORKERS_KEPT; i++) {
        if (provider->workers[i].threads == threads) {
            return &provider->workers[i];
        }
    }
    return NULL;
}

/* Makes the provider's worker for that thread count the running one. */
static kb_process *wake(kb_pool *pool, kb_provider *provider, int threads, kb_error *error) {
    kb_worker *worker = find_worker(provider, threads);
    if (!worker) {
        worker = &provider->workers[provider->next_replaced++ % KB_WORKERS_KEPT];
        kb_process_kill(&worker->process);
        worker->threads = threads;
    }
    if (pool->running != &worker->process) {
        kb_pool_rest(pool);
    }
    pool->running = &worker->process;
    return worker->process.pid || start_worker(pool, provider, worker, error) ? &worker->process : NULL;
}

kb_reply kb_pool_ask(kb_pool *pool, kb_provider *provider, int threads, cJSON *request,
                     double timeout_seconds) {
    kb_error error;
    kb_process *process = wake(pool, provider, threads, &error);
    if (process) {
        follow_supervisor(pool, process);
        process->most_bytes = pool->most_worker_bytes;
        return kb_process_ask(process, request, timeout_seconds);
    }
    cJSON_Delete(request);
    kb_reply reply = {.outcome = kb_interrupted() ? KB_REPLY_INTERRUPTED : KB_REPLY_ERROR};
    snprintf(reply.reason, sizeof reply.reason, "no new worker: %.900s", error.message);
    return reply;
}

pid_t kb_pool_worker_id(kb_provider *provider, int threads) {
    const kb_worker *worker = find_worker(provider, threads);
    return worker ? worker->process.pid : 0;
}

void kb_pool_retire(kb_provider *provider, int threads) {
    kb_worker *worker = find_worker(provider, threads);
    if (worker) {
        kb_process_kill(&worker->process);
    }
}

bool kb_provider_is(const kb_provider *provider, const char *kind) {
    return strcmp(kb_json_string(provider->listing, "kind", ""), kind) == 0;
}

bool kb_provider_is_peer(const kb_provider *provider) {
    const cJSON *loaded = kb_json_get(provider->listing, "libraries");
    bool of_system = kb_provider_is(provider, "cblas") && cJSON_GetArraySize(loaded) > 1;
    /* The first is the worker's own program. */
    for (const cJSON *item = of_system ? loaded->child->next : NULL; item; item = item->next) {
        of_system =
            of_system && kb_word_is_like(kb_json_string(item, "path", ""), "/usr/lib* /lib/* /lib64/*");
    }
    return of_system || (provider->library && kb_library_is_shipped(provider->library));
}

bool kb_same_library(const kb_provider *one, const kb_provider *other) {
    return one == other || ((one->isa || other->isa || one->cpu) && one->argument && other->argument &&
                            strcmp(one->argument, other->argument) == 0);
}

bool kb_provider_has_families(const kb_provider *provider) {
    return cJSON_GetArraySize(kb_json_get(provider->listing, "families")) > 0;
}

const kb_variant_info *kb_provider_find(const kb_provider *provider, const char *family, const char *name) {
    for (size_t i = 0; i < provider->variant_count; i++) {
        if (strcmp(provider->variants[i].family, family) == 0 &&
            strcmp(provider->variants[i].name, name) == 0) {
            return &provider->variants[i];
        }
    }
    return NULL;
}

static bool read_variants(kb_provider *provider, const char *label, kb_error *error) {
    const cJSON *variants = kb_json_get(provider->listing, "variants"), *item = NULL;
    const cJSON *device = cJSON_GetArrayItem(kb_json_get(provider->listing, "devices"),
                                             (int)kb_json_whole(provider->listing, "device", 0));
    cJSON_ArrayForEach (item, variants) {
        kb_variant_info variant = {
            .provider = provider,
            .family = kb_json_string(item, "family", ""),
            .own_name = kb_json_string(item, "name", ""),
            .isa = kb_json_string(item, "isa", NULL),
            .unusable = kb_json_string(item, "unusable", NULL),
            .alignment = kb_json_whole(item, "alignment", 0),
            .overread = kb_json_whole(item, "overread", 0),
            .winograd = (uint32_t)kb_json_whole(item, "winograd", 0),
            .not_reentrant = kb_json_flag(item, "not_reentrant"),
            .listed = item,
            .device = kb_json_flag(item, "on_device") ? device : NULL,
        };
        if (kb_provider_is(provider, "cblas")) {
            variant.name = label ? kb_copy(label) : kb_library_short_name(provider->library);
        } else {
            variant.name = label ? kb_format("%s.%s", label, variant.own_name) : kb_copy(variant.own_name);
        }
        if (provider->isa) {
            char *stem = variant.name;
            variant.name = kb_format("%s.%s", stem, provider->isa);
            free(stem);
        }
        KB_APPEND(provider->variants, provider->variant_count, variant);
        if (!kb_is_variant_name(variant.name, error)) {
            return false;
        }
    }
    return true;
}

static bool list_variants(kb_pool *pool, kb_provider *provider, const char *label, kb_error *error) {
    provider->file_stamp = file_stamp(provider);
    kb_process *process = wake(pool, provider, 1, error);
    if (!process) {
        return false;
    }
    kb_reply reply = kb_process_ask(process, request_for("list"), LOAD_SECONDS);
    provider->listing = reply.body;
    if (reply.outcome != KB_REPLY_OK) {
        explain_load(provider, &reply, error);
        return false;
    }
    return read_variants(provider, label, error);
}

static kb_provider *new_provider(kb_pool *pool, const char *argument, const char *binary) {
    kb_provider *provider = kb_alloc(1, sizeof *provider);
    provider->argument = kb_copy(argument);
    provider->echo_budget = ECHO_BYTES;
    /* Another binary takes the place of this one, after any emulator's words. */
    for (size_t i = 0; i < pool->command.count; i++) {
        kb_strings_add(&provider->command,
                       binary && i + 1 == pool->command.count ? binary : pool->command.items[i]);
    }
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    KB_APPEND(pool->providers, pool->provider_count, provider);
    return provider;
}

kb_provider *kb_pool_add_binary(kb_pool *pool, const char *binary, kb_error *error) {
    kb_provider *provider = new_provider(pool, binary, binary);
    if (!list_variants(pool, provider, NULL, error)) {
        char *command = kb_strings_join(&provider->command, " ");
        kb_error_prefix(error, "worker \"%s\"", command);
        free(command);
        return NULL;
    }
    return provider;
}

static kb_provider *load_library(kb_pool *pool, kb_provider *provider, kb_error *error) {
    const char *argument = provider->argument;
    char *label = NULL;
    bool loaded = kb_library_resolve(pool->built, argument, &label, &provider->library, error) &&
                  list_variants(pool, provider, label, error);
    free(label);
    if (!loaded) {
        kb_error_prefix(error, "library %s", argument);
    }
    return loaded ? provider : NULL;
}

kb_provider *kb_pool_add_library(kb_pool *pool, const char *argument, kb_error *error) {
    return load_library(pool, new_provider(pool, argument, NULL), error);
}

kb_provider *kb_pool_add_capped(kb_pool *pool, const char *argument, const char *isa, kb_strings settings,
                                kb_error *error) {
    kb_provider *provider = new_provider(pool, argument, NULL);
    provider->isa = kb_copy(isa);
    provider->settings = settings;
    return load_library(pool, provider, error);
}

kb_provider *kb_pool_add_families(kb_pool *pool, const char *argument, kb_error *error) {
    kb_provider *provider = new_provider(pool, argument, NULL);
    provider->only_families = true;
    provider->echo_budget = 0;
    return load_library(pool, provider, error);
}

static void add_libraries(cJSON *all, const kb_provider *provider, const cJSON *listing, kb_strings *seen) {
    const cJSON *libraries = kb_json_get(listing, "libraries"), *item = NULL;
    cJSON_ArrayForEach (item, libraries) {
        const char *path = kb_json_string(item, "path", "");
        if (!kb_strings_contain(seen, path)) {
            kb_strings_add(seen, path);
            cJSON *entry = cJSON_Duplicate(item, true);
            kb_json_add_text(entry, "provider", provider->argument ? provider->argument : "builtin");
            cJSON_AddItemToArray(all, entry);
        }
    }
}

void kb_pool_add_libraries(kb_pool *pool, kb_provider *provider, cJSON *all) {
    kb_strings seen = {0};
    add_libraries(all, provider, provider->listing, &seen);
    /* Some libraries load their kernels only at the first call. */
    for (size_t i = 0; i < KB_WORKERS_KEPT && provider->library; i++) {
        if (provider->workers[i].process.pid) {
            kb_reply reply =
                kb_pool_ask(pool, provider, provider->workers[i].threads, request_for("list"), LOAD_SECONDS);
            add_libraries(all, provider, reply.body, &seen);
            cJSON_Delete(reply.body);
        }
    }
    kb_strings_free(&seen);
}

bool kb_validate_device_choice(const kb_pool *pool, kb_error *error) {
    for (size_t i = 0; i < pool->provider_count; i++) {
        if (kb_json_get(pool->providers[i]->listing, "devices")) {
            return true;
        }
    }
    return !pool->device ||
           KB_FAIL(error, KB_EXIT_USAGE, "--device needs a plugin that has devices, such as opencl or cuda");
}

static void add_device(const kb_variant_info *variant, cJSON *machine) {
    static const char *const keys[] = {"name", "type", "driver", NULL};
    cJSON *devices = cJSON_GetObjectItemCaseSensitive(machine, "devices"), *entry = cJSON_CreateObject();
    kb_json_add_text(entry, "variant", variant->name);
    for (const char *const *key = keys; *key; key++) {
        kb_json_add_text(entry, *key, kb_json_string(variant->device, *key, ""));
    }
    cJSON_AddItemToArray(devices ? devices : cJSON_AddArrayToObject(machine, "devices"), entry);
}

void kb_add_machine_devices(const kb_pool *pool, cJSON *machine) {
    kb_strings seen = {0};
    for (size_t p = 0; p < pool->provider_count; p++) {
        for (size_t i = 0; i < pool->providers[p]->variant_count; i++) {
            const kb_variant_info *variant = &pool->providers[p]->variants[i];
            if (variant->device && !kb_strings_contain(&seen, variant->name)) {
                kb_strings_add(&seen, variant->name);
                add_device(variant, machine);
            }
        }
    }
    kb_strings_free(&seen);
}
