/* The command that shows a failure again. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/json.h"
#include "check/case_run.h"
#include "family/registry.h"
#include "model/coverage.h"
#include "run/plan.h"

/* A library loads only beside the families of all its variants, and so on. In `ab`, a variant of theirs may
 * have the name of one of the side's, so they get a label. */
static void print_family_libraries(FILE *out, const kb_plan *plan, const kb_provider *provider) {
    kb_strings printed = {0};
    kb_strings_add(&printed, provider->library ? provider->library : "");
    kb_strings_add(&printed, provider->argument ? provider->argument : "");
    size_t count = 0;
    for (int i = kb_builtin_count(); i < kb_family_count() && provider->library; i++) {
        const kb_plugin_family *plugin_family = kb_plugin_family_of(kb_family_at(i));
        if (kb_strings_contain(&plan->libraries, plugin_family->argument) &&
            !kb_strings_contain(&printed, plugin_family->library) &&
            !kb_strings_contain(&printed, plugin_family->argument)) {
            char *source = kb_source_path(plugin_family->argument);
            char *labelled = kb_format("family%zu=%s", ++count, source ? source : plugin_family->library);
            free(source);
            kb_write_shell_paths(out, " --lib ",
                                 plan->mode == KB_MODE_AB ? labelled : plugin_family->argument);
            kb_strings_add(&printed, plugin_family->library);
            free(labelled);
        }
    }
    kb_strings_free(&printed);
}

static void write_variable(FILE *out, const char *name) {
    const char *value = getenv(name);
    if (value && *value) {
        fputs(name, out);
        kb_write_shell_paths(out, "=", value);
        fputc(' ', out);
    }
}

/* Those that came from the user's environment: without them, the library would run other code. */
static void write_inherited_caps(FILE *out, const kb_variant_info *variant) {
    kb_strings caps = {0};
    kb_json_read_strings(variant->listed, "caps", &caps);
    const char *lead = "env ";
    for (size_t i = 0; i < caps.count; i++) {
        if (!kb_strings_contain(&variant->provider->settings, caps.items[i])) {
            kb_write_shell_word(out, lead, caps.items[i]);
            fputc(' ', out);
            lead = "";
        }
    }
    kb_strings_free(&caps);
}

static void write_cross_variable(FILE *out, const char *stem, const kb_target *target) {
    char *name = kb_format("%s_%s", stem, target->arch);
    write_variable(out, name);
    free(name);
}

char *kb_plan_reproducer(const kb_plan *plan, const kb_variant_info *variant, const kb_case *problem,
                         const char *case_id, bool timed) {
    const kb_provider *provider = variant->provider;
    const kb_settings *settings = &plan->settings;
    kb_text text;
    FILE *out = kb_text_open(&text);
    write_inherited_caps(out, variant);
    const bool compiled = provider->library && plan->sources.cache.folder;
    if (provider->cpu) {
        write_cross_variable(out, "CC", &plan->target);
        write_cross_variable(out, "CXX", &plan->target);
    } else if (compiled) {
        write_variable(out, "CC");
        write_variable(out, "CXX");
    }
    kb_write_shell_paths(out, "", program_invocation_name);
    char *shown = kb_id_shortened(case_id);
    /* Only the sweep spares such a case its memory. */
    if (kb_case_is_huge(problem)) {
        fprintf(out, " check %s --level %s", problem->family->name, kb_level_names[plan->level]);
    }
    kb_write_shell_word(out, kb_case_is_huge(problem) ? " --match " : timed ? " run " : " check ", shown);
    free(shown);
    print_family_libraries(out, plan, provider);
    kb_write_shell_paths(out, " --lib ", provider->library ? provider->argument : NULL);
    const kb_domain *domain = kb_domain_of_variant(settings, problem->family, variant);
    if (domain) {
        kb_bindings_write_options(out, &plan->sources.bindings, domain);
    }
    if (compiled) {
        kb_sources_write_flags(out, &plan->sources);
    }
    kb_write_shell_word(out, " --values ", settings->finite ? "finite" : NULL);
    kb_write_shell_word(out, " --isa ", provider->isa);
    char *name = kb_name_without_cpu(variant->name);
    kb_write_shell_word(out, " --variant ", name);
    free(name);
    if (provider->cpu) {
        fprintf(out, " --target %s:%s", plan->target.arch, provider->cpu);
    }
    kb_write_shell_word(out, " --device ", variant->device ? plan->device : NULL);
    /* Another build's kernels are reached through its worker, so that this build is still the judge. */
    if (plan->worker || (provider->argument && !provider->library)) {
        char *command = kb_strings_join(&provider->command, " ");
        kb_write_shell_paths(out, " --worker ", command);
        free(command);
    }
    if (settings->seed != KB_DEFAULT_SEED) {
        fprintf(out, " --seed %" PRIu64, settings->seed);
    }
    if (settings->timeout > 0) {
        fprintf(out, " --timeout %g", settings->timeout);
    }
    for (int i = 0; i < KB_CHECK_COUNT; i++) {
        kb_write_shell_word(out, " --skip-check ", settings->skipped[i] ? kb_check_names[i] : NULL);
    }
    return kb_text_close(&text);
}
