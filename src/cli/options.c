#include "cli/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/words.h"
#include "cli/getopt_error.h"
#include "spec/field.h"

/* Reads an option's text into its member of the plan. */
typedef bool reader(const char *text, void *member, kb_error *error);

static bool read_flag(const char *text, void *member, kb_error *error) {
    (void)text, (void)error;
    *(bool *)member = true;
    return true;
}

static bool read_text(const char *text, void *member, kb_error *error) {
    *(const char **)member = text;
    return *text || KB_FAIL(error, KB_EXIT_USAGE, "the value is empty");
}

static bool read_repeated(const char *text, void *member, kb_error *error) {
    kb_strings_add(member, text);
    return *text || KB_FAIL(error, KB_EXIT_USAGE, "the value is empty");
}

static bool read_list(const char *text, void *member, kb_error *error) {
    kb_strings *list = member;
    const size_t before = list->count;
    kb_strings_split(list, text, ", ");
    return list->count > before || KB_FAIL(error, KB_EXIT_USAGE, "the value is empty");
}

static bool read_positive(const char *text, size_t length, double most, double *value, kb_error *error) {
    char *digits = kb_format("%.*s", (int)length, text);
    const bool parsed = kb_parse_real(digits, value, error);
    free(digits);
    return parsed && ((*value > 0 && *value <= most) ||
                      KB_FAIL(error, KB_EXIT_USAGE, "%s is not above 0 and at most %g", text, most));
}

static size_t length_without(const char *text, char unit) {
    const size_t length = strlen(text);
    return length > 1 && text[length - 1] == unit && isdigit((unsigned char)text[length - 2]) ? length - 1
                                                                                              : length;
}

static bool read_seconds(const char *text, void *member, kb_error *error) {
    return read_positive(text, length_without(text, 's'), 1e6, member, error);
}

bool kb_read_percent(const char *text, bool zero, double most, double *percent, kb_error *error) {
    const size_t length = strlen(text);
    char *digits =
        kb_format("%.*s", (int)(length > 0 && text[length - 1] == '%' ? length - 1 : length), text);
    const bool parsed = kb_parse_real(digits, percent, error);
    free(digits);
    return (parsed && (*percent > 0 || (zero && *percent == 0)) && *percent <= most) ||
           KB_FAIL(error, KB_EXIT_USAGE, "\"%s\" is not a percentage %s and at most %.0f", text,
                   zero ? "of at least 0" : "above 0", most);
}

static bool read_percent(const char *text, void *member, kb_error *error) {
    return kb_read_percent(text, false, 1e4, member, error);
}

static bool read_shard(const char *text, void *member, kb_error *error) {
    return kb_shard_parse(text, member, error);
}

static bool read_size(const char *text, void *member, kb_error *error) {
    static const char *const units[] = {"",    "b", "b",  "k",   "kb", "kib", "m",   "mb",
                                        "mib", "g", "gb", "gib", "t",  "tb",  "tib", NULL};
    size_t length = strlen(text);
    while (length > 0 && isalpha((unsigned char)text[length - 1])) {
        length--;
    }
    const int unit = kb_word_index(text + length, units);
    if (unit < 0 || length == 0) {
        return KB_FAIL(error, KB_EXIT_USAGE, "\"%s\" is not a size such as 512M or 4G", text);
    }
    const bool parsed = read_positive(text, length, 1e19, member, error);
    *(double *)member *= (double)((int64_t)1 << (unit / 3 * 10));
    return parsed;
}

static bool read_seed(const char *text, void *member, kb_error *error) {
    int64_t seed = 0;
    if (!kb_parse_whole(text, &seed, error)) {
        return false;
    }
    *(uint64_t *)member = (uint64_t)seed;
    return seed >= 0 || KB_FAIL(error, KB_EXIT_USAGE, "%s is negative", text);
}

static bool read_level(const char *text, void *member, kb_error *error) {
    const int level = kb_word_index(text, kb_level_names);
    *(kb_level *)member = level < 0 ? KB_LEVEL_NORMAL : (kb_level)level;
    return level >= 0 || kb_fail_unknown_word(error, "level", text, kb_level_names);
}

static bool read_checks(const char *text, void *member, kb_error *error) {
    bool *skipped = member;
    kb_strings names = {0};
    bool valid = read_list(text, &names, error);
    for (size_t i = 0; i < names.count && valid; i++) {
        const int check = kb_word_index(names.items[i], kb_check_names);
        if (check < 0) {
            valid = kb_fail_unknown_word(error, "check", names.items[i], kb_check_names);
        } else {
            skipped[check] = true;
        }
    }
    kb_strings_free(&names);
    return valid && (memchr(skipped, false, KB_CHECK_COUNT) ||
                     KB_FAIL(error, KB_EXIT_USAGE, "with every check left out, \"pass\" would mean nothing"));
}

enum {
    RUN = KB_MODE_RUN,
    CHECK = KB_MODE_CHECK,
    AB = KB_MODE_AB,
    ALL = RUN | CHECK | AB
};

#define AT(member) offsetof(kb_plan, member)

static const struct option_row {
    unsigned modes;
    const char *name, *value;
    reader *read;
    size_t member;
    const char *help;
} rows[] = {
    {AB, "old", "PATH", read_text, AT(old_side), "a kbench binary, a plugin or a CBLAS library"},
    {AB, "new", "PATH", read_text, AT(new_side),
     "another of the same kind; for a binary, this one by default"},
    {ALL, "output", "FILE", read_repeated, AT(outputs),
     "write a .json, .html, .csv, .md or .xml (JUnit) report; repeatable"},
    {RUN | CHECK, "format", "F", read_text, AT(format),
     "standard output: table, json, csv, md, html, junit or gbench"},
    {AB, "format", "F", read_text, AT(format), "standard output: table, json, csv, md, html or junit"},
    {ALL, "variant", "A,B*", read_list, AT(variants),
     "only these; best is the highest ISA, and any from --lib"},
    {ALL, "match", "GLOB", read_repeated, AT(matches), "only cases whose id or name matches; repeatable"},
    {ALL, "shard", "I/N", read_shard, AT(shard),
     "only the I-th of N shares of the cases; kbench report joins them"},
    {RUN | CHECK, "lib", "[LABEL=]PATH", read_repeated, AT(libraries),
     "also run a plugin or a CBLAS library; repeatable"},
    {AB, "lib", "PATH", read_repeated, AT(libraries), "a plugin whose family both sides use; repeatable"},
    {ALL, "device", "DEVICE", read_text, AT(device), "a plugin's device, by index or name (the first GPU)"},
    {CHECK, "level", "LEVEL", read_level, AT(level), "size of the edge sweep: quick, normal or long"},
    {RUN, "baseline", "VARIANT", read_text, AT(baseline), "what speed-ups are relative to (scalar)"},
    {AB, "threshold", "PERCENT", read_percent, AT(threshold_percent), "the change that matters (2)"},
    {AB, "accept", "FILE", read_repeated, AT(accepts), "a JSON list of intended changes, which then pass"},
    {AB, "spent", "FILE", read_repeated, AT(spent),
     "the old side's --accept file: its entries no longer count"},
    {RUN, "time", "SECONDS", read_seconds, AT(settings.time), "sampling per case and variant (0.1)"},
    {AB, "time", "SECONDS", read_seconds, AT(settings.time),
     "most for one comparison (as its doubt needs, up to 45)"},
    {RUN | AB, "slice", "SECONDS", read_seconds, AT(settings.slice), "length of one variant's turn (0.001)"},
    {ALL, "timeout", "SECONDS", read_seconds, AT(settings.timeout),
     "when a call counts as hung (5, and more for large cases)"},
    {ALL, "seed", "N", read_seed, AT(settings.seed), "seeds all inputs and the edge sweep (1)"},
    {ALL, "skip-check", "NAME", read_checks, AT(settings.skipped),
     "leave out exact, random, special, bounds, state or repeat"},
    {RUN | CHECK, "dump", "DIR", read_text, AT(settings.dump),
     "save inputs, reference and outputs as .npy files"},
    {ALL, "worker", "COMMAND", read_text, AT(worker),
     "start workers with this, which ends in a kbench binary"},
    {ALL, "max-memory", "SIZE", read_size, AT(settings.max_memory),
     "most for one case, such as 4G (half of what is available)"},
    {ALL, "label", "TEXT", read_text, AT(label),
     "this machine's name in reports (a hash, as in kbench info)"},
    {RUN | CHECK, "strict", NULL, read_flag, AT(strict), "warnings fail too"},
    {AB, "strict", NULL, read_flag, AT(strict), "warnings and unsure verdicts fail too"},
};

/* getopt_long returns this plus a row's index. */
enum {
    FIRST_ROW = 256
};

static void print_help(const kb_plan_command *command) {
    printf("%s\nOptions (defaults in brackets):\n", command->usage);
    for (size_t i = 0; i < KB_COUNT(rows); i++) {
        if (rows[i].modes & command->defaults.mode) {
            char *form = kb_format("%s--%s %s", rows[i].member == AT(outputs) ? "-o, " : "", rows[i].name,
                                   rows[i].value ? rows[i].value : "");
            printf("  %-21s %s\n", form, rows[i].help);
            free(form);
        }
    }
    puts("\nExit: 0 passed; 1 a kernel or the gate failed; 2 bad usage or input; 3 the machine got in the "
         "way.");
}

static bool parse(kb_plan *plan, int argc, char **argv, bool *help, kb_error *error) {
    struct option known[KB_COUNT(rows) + 2] = {{"help", no_argument, NULL, 'h'}};
    int count = 1, output_row = 0;
    for (int i = 0; i < (int)KB_COUNT(rows); i++) {
        output_row = rows[i].member == AT(outputs) ? i : output_row;
        if (rows[i].modes & plan->mode) {
            known[count++] = (struct option){rows[i].name, rows[i].value ? required_argument : no_argument,
                                             NULL, FIRST_ROW + i};
        }
    }
    for (int option = 0; !*help && (option = getopt_long(argc, argv, ":ho:", known, NULL)) != -1;) {
        if (option == '?' || option == ':') {
            return kb_getopt_error(option, argv, error);
        }
        *help = option == 'h';
        const struct option_row *row = &rows[option >= FIRST_ROW ? option - FIRST_ROW : output_row];
        if (!*help && !row->read(optarg, (char *)plan + row->member, error)) {
            kb_error_prefix(error, "--%s", row->name);
            return false;
        }
    }
    for (int i = optind; i < argc; i++) {
        kb_strings_add(&plan->specs, argv[i]);
    }
    return true;
}

/* These may be scripts, which kbench runs and never reads. */
static void add_programs_to_inputs(const kb_plan *plan) {
    kb_strings words = {0};
    kb_strings_split(&words, plan->worker ? plan->worker : "", " \t");
    for (size_t i = 0; i < words.count; i++) {
        kb_inputs_add(words.items[i]);
    }
    kb_strings_free(&words);
    kb_inputs_add(plan->old_side);
    kb_inputs_add(plan->new_side);
}

kb_exit kb_run_plan_command(const kb_plan_command *command, int argc, char **argv, kb_error *error) {
    kb_plan plan = command->defaults;
    plan.command = argv[0];
    plan.settings.seed = KB_DEFAULT_SEED;
    plan.level = KB_LEVEL_NORMAL;
    bool help = false;
    kb_exit exit = KB_EXIT_OK;
    if (!parse(&plan, argc, argv, &help, error)) {
        exit = error->exit;
    } else if (help) {
        print_help(command);
    } else {
        add_programs_to_inputs(&plan);
        exit = kb_plan_import_families(&plan, error) ? command->carry_out(&plan, error) : error->exit;
    }
    kb_plan_free(&plan);
    return exit;
}
