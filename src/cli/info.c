/* kbench info: this machine, this build, and the ISAs that they have in common. */
#include <stdlib.h>
#include <string.h>

#include "analysis/redact.h"
#include "analysis/summary.h"
#include "base/json.h"
#include "base/memory.h"
#include "cli/command.h"
#include "family/registry.h"
#include "format/text.h"
#include "machine/host.h"
#include "machine/isa.h"
#include "machine/noise.h"
#include "measure/limit_probe.h"
#include "supervisor/pool.h"

/* Every built-in variant, whether or not it can run here. */
static cJSON *variants_json(void) {
    cJSON *variants = kb_must(cJSON_CreateArray());
    for (int family = 0; family < kb_family_count(); family++) {
        const kb_plugin *kernels = kb_builtin_kernels(family);
        for (uint32_t i = 0; i < kernels->variant_count; i++) {
            const kb_variant *variant = &kernels->variants[i];
            cJSON *item = kb_must(cJSON_CreateObject());
            kb_json_add_text(item, "family", variant->family);
            kb_json_add_text(item, "variant", variant->name);
            kb_json_add_text(item, "isa", variant->isa ? variant->isa : "scalar");
            cJSON_AddItemToArray(variants, item);
        }
    }
    return variants;
}

static cJSON *isa_json(const kb_isa *isa, const kb_features *features) {
    const kb_isa_state state = kb_features_decode(features, isa->name);
    const bool left_out = state == KB_ISA_USABLE && !isa->detected_only && !kb_build_has_isa(isa->name);
    cJSON *json = kb_must(cJSON_CreateObject());
    kb_json_add_text(json, "name", isa->name);
    kb_json_add_text(json, "state", left_out ? "this build lacks it" : kb_isa_state_text(state));
    return json;
}

static void add_devices(const kb_provider *provider, cJSON *all) {
    const cJSON *devices = kb_json_get(provider->listing, "devices"), *item = NULL;
    cJSON_ArrayForEach (item, devices) {
        cJSON *entry = kb_must(cJSON_Duplicate(item, true));
        kb_json_add_text(entry, "library", provider->argument);
        cJSON_AddBoolToObject(entry, "chosen",
                              kb_json_whole(item, "index", 0) ==
                                  kb_json_whole(provider->listing, "device", 0));
        cJSON_AddItemToArray(all, entry);
    }
    if (!devices) {
        kb_note("library %s has no devices: its variants run on the CPU", provider->argument);
    }
}

/* Every device of each library, or NULL on failure. `choice` is --device, or NULL. */
static cJSON *devices_json(const kb_strings *libraries, const char *choice, kb_error *error) {
    kb_pool pool;
    cJSON *all = kb_must(cJSON_CreateArray());
    bool loaded = kb_pool_open(&pool, NULL, false, error);
    pool.device = choice;
    for (size_t i = 0; i < libraries->count && loaded; i++) {
        const kb_provider *provider = kb_pool_add_library(&pool, libraries->items[i], error);
        loaded = provider != NULL;
        if (loaded) {
            add_devices(provider, all);
        }
    }
    if (!loaded || !kb_validate_device_choice(&pool, error)) {
        cJSON_Delete(all);
        all = NULL;
    }
    kb_pool_close(&pool);
    return all;
}

static void add_limits(cJSON *machine) {
    kb_limit_probe limit_probe;
    kb_limit_probe_open(&limit_probe, NULL);
    kb_limit_table_finish(&limit_probe, true, machine);
    kb_limit_probe_close(&limit_probe);
}

/* "machine" and "build" are as in a report. */
static cJSON *info_json(bool with_limits) {
    kb_host host;
    kb_host_probe(&host);
    cJSON *machine = kb_host_json(&host);
    cJSON_AddItemToObject(machine, "noise", kb_noise_sample(&host));
    kb_host_free(&host);
    kb_strings usable = {0};
    kb_isa_list_usable(&usable);
    kb_json_add_strings(machine, "isas", &usable);
    kb_strings_free(&usable);
    kb_isa_add_unused(machine);
    if (with_limits) {
        add_limits(machine);
    }

    cJSON *info = kb_must(cJSON_CreateObject());
    kb_json_add_text(info, "format", "kbench-info");
    cJSON_AddNumberToObject(info, "version", 1);
    cJSON_AddItemToObject(info, "machine", machine);
    cJSON_AddItemToObject(info, "build", kb_build_json());
    const kb_features features = kb_features_read();
    cJSON *isas = cJSON_AddArrayToObject(info, "isas");
    for (size_t i = 0; i < kb_isa_count(); i++) {
        const kb_isa *isa = kb_isa_at(i);
        if (!isa->arch || strcmp(isa->arch, KB_ARCH) == 0) {
            cJSON_AddItemToArray(isas, isa_json(isa, &features));
        }
    }
    cJSON_AddItemToObject(info, "variants", variants_json());
    return info;
}

/* Takes over `value`. */
static void print_in_column(int width, const char *label, char *value) {
    kb_page page = kb_page_start(stdout, false);
    char *lead = kb_format("%-*s", width, label);
    kb_page_wrap(&page, lead, width, KB_TONE_PLAIN, value);
    free(lead);
    free(value);
}

static void print_row(const char *label, char *value) {
    print_in_column(9, label, value);
}

static char *describe_threads(const cJSON *machine) {
    const int cpus = cJSON_GetArraySize(kb_json_get(machine, "allowed_cpus"));
    const int cores = (int)kb_json_whole(machine, "cores", 0);
    const int all = (int)kb_json_whole(machine, "all_threads", 0);
    return kb_format("%d CPU%s allowed, on %d core%s; threads=all is %d%s", cpus, kb_plural(cpus), cores,
                     kb_plural(cores), all, all < cores ? " (CPU quota)" : "");
}

static char *describe_caches(const cJSON *machine) {
    static const struct {
        const char *name, *key;
    } levels[] = {{"L1d", "l1d_bytes"}, {"L2", "l2_bytes"}, {"L3", "l3_bytes"}};
    kb_text text;
    FILE *stream = kb_text_open(&text);
    const char *separator = "";
    for (size_t i = 0; i < KB_COUNT(levels); i++) {
        const double bytes = kb_json_number(machine, levels[i].key, 0);
        if (bytes > 0) {
            char *size = kb_format_bytes(bytes);
            fprintf(stream, "%s%s %s", separator, levels[i].name, size);
            free(size);
            separator = ", ";
        }
    }
    fputs(*separator ? "" : "unknown", stream);
    return kb_text_close(&text);
}

static char *describe_memory(const cJSON *machine) {
    char *size = kb_format_bytes(kb_json_number(machine, "available_bytes", 0));
    char *text = kb_format("%s available", size);
    free(size);
    return text;
}

static void print_isa(const cJSON *isa, const cJSON *variants) {
    const char *name = kb_json_string(isa, "name", ""), *state = kb_json_string(isa, "state", "");
    kb_strings families = {0};
    const cJSON *variant = NULL;
    cJSON_ArrayForEach (variant, variants) {
        if (strcmp(kb_json_string(variant, "isa", ""), name) == 0) {
            kb_strings_add_once(&families, kb_json_string(variant, "family", ""));
        }
    }
    char *names = kb_strings_join(&families, ", ");
    const bool usable = strcmp(state, kb_isa_state_text(KB_ISA_USABLE)) == 0;
    print_in_column(16, name,
                    !usable ? kb_copy(state)
                            : kb_format("%s%s%s", state,
                                        families.count ? ": " : ", but no built-in variant uses it", names));
    free(names);
    kb_strings_free(&families);
}

static void print_noise(const cJSON *machine) {
    kb_strings sentences = {0};
    kb_noise_sentences(machine, &sentences);
    if (sentences.count == 0) {
        print_row("Noise", kb_copy("none seen"));
    }
    for (size_t i = 0; i < sentences.count; i++) {
        print_row(i ? "" : "Noise", kb_copy(sentences.items[i]));
    }
    kb_strings_free(&sentences);
}

static void print_devices(kb_page *page, const cJSON *devices) {
    static const kb_column columns[] = {
        {.title = "Library"}, {.title = "Device", .numeric = true}, {.title = "Name"},
        {.title = "Type"},    {.title = "Memory", .numeric = true}, {.title = "Driver"}};
    kb_table table = {.columns = columns, .column_count = KB_COUNT(columns)};
    const cJSON *device = NULL;
    cJSON_ArrayForEach (device, devices) {
        const double bytes = kb_json_number(device, "memory_bytes", 0);
        char *memory = bytes > 0 ? kb_format_bytes(bytes) : NULL;
        kb_row *row = kb_table_add_row(&table);
        kb_row_set(row, 0, KB_TONE_PLAIN, kb_json_string(device, "library", ""));
        kb_row_set_count(row, 1, KB_TONE_PLAIN, (size_t)kb_json_whole(device, "index", 0), true);
        kb_row_set(row, 2, KB_TONE_PLAIN, kb_json_string(device, "name", ""));
        kb_row_set(row, 3, KB_TONE_PLAIN, kb_device_type_title(device));
        kb_row_set(row, 4, KB_TONE_PLAIN, memory);
        kb_row_set(row, 5, KB_TONE_PLAIN, kb_json_string(device, "driver", ""));
        row->note = kb_copy(kb_json_flag(device, "chosen") ? "chosen" : NULL);
        free(memory);
    }
    kb_table_finish(&table, page);
}

static void print_table(const cJSON *info) {
    const cJSON *machine = kb_json_get(info, "machine");
    print_row("CPU",
              kb_format("%s (%s%s%s)", kb_json_string(machine, "cpu", ""),
                        kb_json_string(machine, "vendor", ""), kb_json_get(machine, "generation") ? ", " : "",
                        kb_json_string(machine, "generation", "")));
    print_row("Label", kb_copy(kb_json_string(machine, "label", "")));
    print_row("Threads", describe_threads(machine));
    print_row("Caches", describe_caches(machine));
    print_row("Memory", describe_memory(machine));
    print_row("System", kb_format("%s, %s", kb_json_string(machine, "os", "unknown"), KB_ARCH));
    print_row("Build", kb_format("kbench %s", kb_version()));
    print_noise(machine);
    printf("\n%-16s%s\n", "ISA", "State");
    const cJSON *isas = kb_json_get(info, "isas"), *isa = NULL;
    cJSON_ArrayForEach (isa, isas) {
        print_isa(isa, kb_json_get(info, "variants"));
    }
    kb_page page = kb_page_start(stdout, false);
    page.started = true;
    kb_page_limits(&page, kb_json_get(machine, "limits"));
    print_devices(&page, kb_json_get(info, "devices"));
}

static kb_exit info(kb_options *options, kb_error *error) {
    const kb_plan *plan = &options->plan;
    if (plan->specs.count > 0) {
        kb_error_set(error, KB_EXIT_USAGE, "info takes no arguments, but got \"%s\"", plan->specs.items[0]);
        return error->exit;
    }
    cJSON *devices = NULL;
    if ((plan->libraries.count || plan->device) &&
        !(devices = devices_json(&plan->libraries, plan->device, error))) {
        return error->exit;
    }
    cJSON *facts = info_json(!options->no_limits);
    if (devices) {
        cJSON_AddItemToObject(facts, "devices", devices);
    }
    kb_redact_tree(facts);
    if (options->json) {
        kb_put_tree(&(kb_json_writer){.out = stdout, .line_depth = 2}, NULL, facts);
        putchar('\n');
    } else {
        print_table(facts);
    }
    cJSON_Delete(facts);
    return KB_EXIT_OK;
}

const kb_command kb_command_info = {
    .name = "info",
    .summary = "this machine's CPU, usable ISAs and measured limits",
    .usage = "Usage: kbench info [OPTION...]\n"
             "\n"
             "Shows the CPU, its caches, the threads and memory that kbench may use, this "
             "build, and what would spoil timing now. Each ISA is \"usable\", or has the reason "
             "why not: \"the CPU lacks it\", \"the OS disabled it\" or \"this build lacks it\". "
             "It then measures each ISA's peak arithmetic, and the bandwidth of each cache and "
             "of main memory, on one thread and on all.\n",
    .run = info,
};
