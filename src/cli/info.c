/* kbench info: this machine, this build, and the ISAs that they have in common. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/redact.h"
#include "analysis/summary.h"
#include "base/json.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "cli/getopt_error.h"
#include "cli/info_devices.h"
#include "format/section_limits.h"
#include "machine/features.h"
#include "machine/host.h"
#include "machine/noise.h"
#include "measure/limit_table.h"
#include "registry.h"

static const char help[] =
    "Usage: kbench info [--lib [LABEL=]PATH] [--device DEVICE] [--no-limits]\n"
    "                   [--format table|json]\n"
    "\n"
    "Shows the CPU, its caches, the threads and memory that kbench may use, this\n"
    "build, and what would spoil timing now. Each ISA is \"usable\", or has the reason\n"
    "why not: \"the CPU lacks it\", \"the OS disabled it\" or \"this build lacks it\".\n"
    "It then measures each ISA's peak arithmetic, and the bandwidth of each cache and\n"
    "of main memory, on one thread and on all.\n"
    "\n"
    "  --lib [LABEL=]PATH   also list a plugin's devices, such as opencl's; repeatable\n"
    "  --device DEVICE      show which of them this index or name chooses\n"
    "  --no-limits          leave out the peaks and bandwidths, as under an emulator\n"
    "  --format F           table (default) or json\n"
    "  -h, --help           show this help\n";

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
static void print_row(const char *label, char *value) {
    char *safe = kb_printable(value);
    printf("%-9s%s\n", label, safe);
    free(safe);
    free(value);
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

static void print_families(const char *isa, const cJSON *variants) {
    kb_strings families = {0};
    const cJSON *variant = NULL;
    cJSON_ArrayForEach (variant, variants) {
        if (strcmp(kb_json_string(variant, "isa", ""), isa) == 0) {
            kb_strings_add_once(&families, kb_json_string(variant, "family", ""));
        }
    }
    char *names = kb_strings_join(&families, ", ");
    printf("%s%s", families.count ? ": " : ", but no built-in variant uses it", names);
    free(names);
    kb_strings_free(&families);
}

static void print_isa(const cJSON *isa, const cJSON *variants) {
    const char *name = kb_json_string(isa, "name", ""), *state = kb_json_string(isa, "state", "");
    printf("%-16s%s", name, state);
    if (strcmp(state, kb_isa_state_text(KB_ISA_USABLE)) == 0) {
        print_families(name, variants);
    }
    putchar('\n');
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

static void print_table(const cJSON *info) {
    const cJSON *machine = kb_json_get(info, "machine");
    print_row("CPU", kb_format("%s (%s)", kb_json_string(machine, "cpu", ""),
                               kb_json_string(machine, "vendor", "")));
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
    kb_section_limits(&page, kb_json_get(machine, "limits"));
    kb_info_print_devices(&page, kb_json_get(info, "devices"));
}

static void print_json(const cJSON *info) {
    kb_put_tree(&(kb_json_writer){.out = stdout, .line_depth = 2}, NULL, info);
    putchar('\n');
}

enum {
    NO_LIMITS = 256 /* no letter */
};

typedef struct info_options {
    bool help, json, no_limits;
    kb_strings libraries;
    const char *device;
} info_options;

static bool parse_options(int argc, char **argv, info_options *options, kb_error *error) {
    static const struct option known[] = {
        {"format", required_argument, NULL, 'f'}, {"lib", required_argument, NULL, 'l'},
        {"device", required_argument, NULL, 'd'}, {"no-limits", no_argument, NULL, NO_LIMITS},
        {"help", no_argument, NULL, 'h'},         {0}};
    for (int option = 0; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        if (option == 'h') {
            options->help = true;
        } else if (option == 'f' && (strcmp(optarg, "json") == 0 || strcmp(optarg, "table") == 0)) {
            options->json = strcmp(optarg, "json") == 0;
        } else if (option == 'f') {
            return KB_FAIL(error, KB_EXIT_USAGE, "--format of info is table or json, not \"%s\"", optarg);
        } else if (option == NO_LIMITS) {
            options->no_limits = true;
        } else if (option == 'l') {
            kb_strings_add(&options->libraries, optarg);
        } else if (option == 'd') {
            options->device = optarg;
        } else if (option == ':' && optopt != 'f') {
            return kb_getopt_error(option, argv, error);
        } else if (option == ':') {
            return KB_FAIL(error, KB_EXIT_USAGE, "--format needs a value: table or json");
        } else {
            const char letter[] = {'-', (char)optopt, '\0'};
            return KB_FAIL(error, KB_EXIT_USAGE, "unknown option %s; see kbench info --help",
                           optopt && optopt != 'h' && optopt != NO_LIMITS ? letter : argv[optind - 1]);
        }
    }
    if (optind < argc) {
        return KB_FAIL(error, KB_EXIT_USAGE, "info takes no arguments, but got \"%s\"", argv[optind]);
    }
    return true;
}

static bool show(const info_options *options, kb_error *error) {
    cJSON *devices = NULL;
    if ((options->libraries.count || options->device) &&
        !(devices = kb_info_devices(&options->libraries, options->device, error))) {
        return false;
    }
    cJSON *info = info_json(!options->no_limits);
    if (devices) {
        cJSON_AddItemToObject(info, "devices", devices);
    }
    kb_redact_tree(info);
    if (options->json) {
        print_json(info);
    } else {
        print_table(info);
    }
    cJSON_Delete(info);
    return true;
}

kb_exit kb_command_info(int argc, char **argv, kb_error *error) {
    info_options options = {0};
    bool done = parse_options(argc, argv, &options, error);
    if (done && options.help) {
        fputs(help, stdout);
    } else if (done) {
        done = show(&options, error);
    }
    kb_strings_free(&options.libraries);
    return done ? KB_EXIT_OK : error->exit;
}
