/* `gate` and `bisect`, which share their options and the file that saves them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/words.h"
#include "ci/git.h"
#include "cli/options.h"
#include "spec/syntax.h"

static const kb_option *option_named(const char *command, const char *name) {
    const kb_option *option = kb_option_table;
    while (option->name && !(strcmp(option->name, name) == 0 && kb_command_takes(command, option))) {
        option++;
    }
    return option->name ? option : NULL;
}

static bool read_value(const kb_option *option, const kb_place *place, kb_options *options, kb_error *error) {
    const char *text = NULL;
    if (!option->value) {
        return cJSON_IsFalse(place->item) ||
               (cJSON_IsTrue(place->item) ? kb_option_read(option, NULL, options, error)
                                          : KB_FAIL_AT(place, error, "it is true or false"));
    }
    return kb_place_text(place, &text, error) &&
           (kb_option_read(option, text, options, error) || KB_BLAME(place, error));
}

static bool refuse_name(const kb_place *place, kb_error *error) {
    kb_strings names = {0};
    kb_strings_add(&names, "base");
    for (const kb_option *option = kb_option_table; option->name; option++) {
        if (kb_command_takes("gate", option) && kb_is_saved_option(option->name)) {
            kb_strings_add(&names, option->name);
        }
    }
    kb_fail_unknown(error, "option", place->item->string, &names);
    return KB_BLAME(place, error);
}

/* The command line wins, option by option. */
static bool read_member(const kb_place *place, kb_options *options, kb_error *error) {
    const char *name = place->item->string;
    if (strcmp(name, "base") == 0) {
        return kb_place_text(place, &options->ci.trunk, error);
    }
    if (!kb_is_saved_option(name) || !option_named("gate", name)) {
        return refuse_name(place, error);
    }
    const kb_option *option = option_named(options->plan.command, name);
    if (!option || kb_json_get(options->given, name) ||
        (strcmp(name, "spec") == 0 && options->plan.specs.count)) {
        return true;
    }
    bool valid = cJSON_IsArray(place->item) || read_value(option, place, options, error);
    for (kb_place value = kb_place_first(place); valid && value.item; kb_place_next(&value)) {
        valid = read_value(option, &value, options, error);
    }
    return valid;
}

static bool read_saved(kb_options *options, kb_error *error) {
    if (access(KB_SAVED_OPTIONS, F_OK) != 0) {
        return true;
    }
    size_t size = 0;
    char *bytes = kb_file_read(KB_SAVED_OPTIONS, &size), *text = NULL;
    bool valid =
        (bytes || KB_FAIL(error, KB_EXIT_USAGE, "can't be read")) &&
        kb_source_decode(bytes, size, &text, error) && kb_syntax_parse(text, &options->saved, error) &&
        (cJSON_IsObject(options->saved) || KB_FAIL(error, KB_EXIT_USAGE, "it must be an object of options"));
    const kb_place root = {options->saved, NULL, 0};
    for (kb_place member = valid ? kb_place_first(&root) : (kb_place){0}; valid && member.item;
         kb_place_next(&member)) {
        valid = kb_is_annotation(member.item->string) || !kb_place_is_set(&member) ||
                read_member(&member, options, error);
    }
    if (!valid) {
        kb_error_prefix(error, KB_SAVED_OPTIONS);
    }
    free(text);
    free(bytes);
    return valid;
}

/* A mistyped revision is still taken for one. */
static bool names_cases(const char *operand) {
    return !kb_git_did(kb_git_commit(operand, NULL)) &&
           (strcmp(operand, "-") == 0 || strchr(operand, '=') || strstr(operand, ".json") ||
            access(operand, F_OK) == 0 || kb_shipped_config(operand));
}

static bool read_operands(kb_options *options, bool optional, kb_error *error) {
    kb_strings *specs = &options->plan.specs;
    if (!kb_git_enter(error)) {
        return false;
    }
    for (size_t i = 0; options->operand && !options->ci.revision && i < specs->count; i++) {
        if (strcmp(specs->items[i], options->operand) == 0 && !(optional && names_cases(options->operand))) {
            options->ci.revision = options->operand;
            free(specs->items[i]);
            memmove(&specs->items[i], &specs->items[i + 1], (--specs->count - i) * sizeof *specs->items);
        }
    }
    return read_saved(options, error) &&
           (!(kb_json_get(options->given, "old") || kb_json_get(options->given, "new")) ||
            KB_FAIL(error, KB_EXIT_USAGE, "the commits are the sides, so there is no --old or --new"));
}

static kb_exit gate(kb_options *options, kb_error *error) {
    const kb_ci_options *ci = &options->ci;
    const bool bare = !options->given->child && !options->operand;
    if (!read_operands(options, true, error)) {
        return error->exit;
    }
    if (ci->init) {
        return kb_gate_init(&options->plan, ci, options->given, error) ? KB_EXIT_OK : error->exit;
    }
    if (ci->service || ci->from || (bare && !options->saved)) {
        kb_error_set(error, KB_EXIT_USAGE,
                     bare ? "gate needs a REV, or the options of --init; see kbench gate --help"
                          : "--ci and --from are for --init");
        return error->exit;
    }
    return kb_gate(&options->plan, ci, error);
}

static kb_exit bisect(kb_options *options, kb_error *error) {
    return read_operands(options, false, error) ? kb_bisect(&options->plan, &options->ci, error)
                                                : error->exit;
}

const kb_command kb_command_gate = {
    .name = "gate",
    .summary = "race the checkout against a git revision, as a CI job does",
    .usage =
        "Usage: kbench gate [REV] [SPEC...] [OPTION...]\n"
        "\n"
        "Builds REV beside the checkout, and fails if the checkout is slower, broken or missing something. "
        "Without REV, it takes the commit where this branch left the main one. Paths start from the top of "
        "the repository, and options that are left out come from " KB_SAVED_OPTIONS ".\n"
        "\n"
        "  kbench gate main cases.json --lib mm.c --call 'matmul(m, n, k, a, b, c)'\n"
        "  kbench gate --init --build 'make mine.so' --target mine.so --spec cases.json\n"
        "  kbench gate\n",
    .epilogue = KB_EXIT_CODES_HELP,
    .passes_to = "ab",
    .defaults = {.plan = KB_AB_DEFAULTS},
    .writes = KB_COMPARISONS,
    .run = gate,
};

const kb_command kb_command_bisect = {
    .name = "bisect",
    .summary = "find the commit that made a case slower or wrong",
    .usage = "Usage: kbench bisect GOOD..BAD [SPEC...] [OPTION...]\n"
             "\n"
             "Names each commit that made a case slower or wrong, and each stretch of commits that did so "
             "little by "
             "little. It takes the options of gate, saved ones too, and leaves your checkout alone.\n"
             "\n"
             "  kbench bisect v1.0..HEAD\n"
             "  kbench bisect main~30..main --match 'ffn*' -o culprits.json\n",
    .epilogue = "Exit: 0 it found what changed, or that nothing did; 2 bad usage or input; 3 it is unsure.\n",
    .passes_to = "ab",
    .defaults = {.plan = KB_AB_DEFAULTS},
    .writes = KB_BISECTION,
    .run = bisect,
};
