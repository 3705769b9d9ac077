/* From a command line to a command's options, and its run. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/words.h"
#include "cli/options.h"

/* getopt_long returns this plus a row's index. */
enum {
    FIRST_ROW = 256
};

static void add_words(kb_strings *list, const char *words) {
    kb_strings more = {0};
    kb_strings_split(&more, words, " ");
    for (size_t i = 0; i < more.count; i++) {
        kb_strings_add_once(list, more.items[i]);
    }
    kb_strings_free(&more);
}

/* `name` is one that this command lacks, or has several completions of. Allocated. */
static char *hint_for(const char *command, const char *name) {
    kb_strings own = {0}, others = {0}, completions = {0};
    for (const kb_option *option = kb_option_table; option->name; option++) {
        if (kb_command_takes(command, option)) {
            kb_strings_add(&own, option->name);
            add_words(&completions, strncmp(option->name, name, strlen(name)) == 0 ? option->name : "");
        } else if (strcmp(option->name, name) == 0) {
            add_words(&others, option->commands);
        }
    }
    add_words(&completions,
              completions.count || !kb_nearest_word(name, &own) ? "" : kb_nearest_word(name, &own));
    char *list = others.count ? kb_strings_join(&others, ", ") : kb_strings_join(&completions, " or --");
    char *hint = others.count        ? kb_format("it is for %s", list)
                 : completions.count ? kb_format("did you mean --%s?", list)
                                     : kb_format("see kbench %s --help", command);
    free(list);
    kb_strings_free(&completions);
    kb_strings_free(&others);
    kb_strings_free(&own);
    return hint;
}

/* Explains the ':' or '?' that getopt_long has just returned. */
static bool refuse(const char *command, int option, const char *word, kb_error *error) {
    if (option == ':' || optopt >= FIRST_ROW) {
        return KB_FAIL(error, KB_EXIT_USAGE, option == ':' ? "%s needs a value" : "%s: it takes no value",
                       word);
    }
    if (optopt) {
        return KB_FAIL(error, KB_EXIT_USAGE, "unknown option -%c; see kbench %s --help", optopt, command);
    }
    if (strncmp(word, "--target", strlen("--target")) == 0) {
        return KB_FAIL(
            error, KB_EXIT_USAGE,
            "only kbench check takes --target for a CPU: an emulator's times say nothing of speed");
    }
    char *name = kb_format("%.*s", (int)strcspn(word + 2, "="), word + 2), *hint = hint_for(command, name);
    kb_error_set(error, KB_EXIT_USAGE, "unknown option %s; %s", word, hint);
    free(hint);
    free(name);
    return false;
}

/* Stops at "--", and leaves `optind` after it. */
static bool parse(const char *command, int argc, char **argv, kb_options *options, kb_error *error) {
    struct option *known = NULL;
    size_t count = 0;
    int lettered[FIRST_ROW] = {0};
    char letters[16] = "-:h";
    KB_APPEND(known, count, (struct option){"help", no_argument, NULL, 'h'});
    for (int i = 0; kb_option_table[i].name; i++) {
        const kb_option *row = &kb_option_table[i];
        const char letter[] = {kb_option_letter(row), ':', '\0'};
        if (kb_command_takes(command, row)) {
            KB_APPEND(known, count,
                      (struct option){row->name, row->value ? required_argument : no_argument, NULL,
                                      FIRST_ROW + i});
            lettered[(unsigned char)*letter] = i;
            snprintf(letters + strlen(letters), sizeof letters - strlen(letters), "%s", letter);
        }
    }
    KB_APPEND(known, count, (struct option){0});
    bool valid = true;
    optind = 0;
    for (int option = 0;
         valid && !options->help && (option = getopt_long(argc, argv, letters, known, NULL)) != -1;) {
        if (option == '?' || option == ':') {
            valid = refuse(command, option, argv[optind - 1], error);
        } else if (option == 1) {
            options->operand = options->operand ? options->operand : optarg;
            kb_strings_add(&options->plan.specs, optarg);
        } else if (!(options->help = option == 'h')) {
            valid =
                kb_option_read(&kb_option_table[option < FIRST_ROW ? lettered[option] : option - FIRST_ROW],
                               optarg, options, error);
        }
    }
    free(known);
    return valid;
}

static bool parse_all(const kb_command *command, int argc, char **argv, kb_options *options,
                      kb_error *error) {
    if (!parse(command->name, argc, argv, options, error)) {
        return false;
    }
    int rest = optind;
    if (command->passes_to && rest < argc && !options->help) {
        const char *operand = options->operand;
        if (!parse(command->passes_to, argc - rest + 1, argv + rest - 1, options, error)) {
            return false;
        }
        options->operand = operand;
        rest += optind - 1;
    }
    while (rest < argc) {
        kb_strings_add(&options->plan.specs, argv[rest++]);
    }
    return true;
}

kb_exit kb_command_start(const kb_command *command, int argc, char **argv, bool *wrote, kb_error *error) {
    kb_options options = command->defaults;
    options.plan.command = command->name;
    options.plan.settings.seed = KB_DEFAULT_SEED;
    options.plan.level = KB_LEVEL_NORMAL;
    options.ci.argv = argv;
    options.given = kb_must(cJSON_CreateObject());
    kb_exit exit = KB_EXIT_OK;
    if (!parse_all(command, argc, argv, &options, error)) {
        exit = error->exit;
    } else if (options.help) {
        kb_command_help(command);
    } else {
        exit = command->run(&options, error);
    }
    *wrote = options.plan.outputs.written;
    kb_accept_free(&options.accepted);
    cJSON_Delete(options.given);
    cJSON_Delete(options.saved);
    kb_plan_free(&options.plan);
    return exit;
}
