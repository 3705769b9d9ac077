#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/words.h"
#include "cli/command.h"
#include "family/process.h"
#include "format/page.h"
#include "machine/host.h"
#include "run/output.h"

static const kb_command *const commands[] = {
    &kb_command_run,     &kb_command_check, &kb_command_ab,      &kb_command_gate,    &kb_command_bisect,
    &kb_command_history, &kb_command_tune,  &kb_command_explain, &kb_command_compare, &kb_command_report,
    &kb_command_list,    &kb_command_info,  &kb_command_schema,  &kb_command_worker,
};

static void print_help(FILE *out) {
    kb_page page = kb_page_start(out, false);
    fputs("Usage: kbench COMMAND [ARGUMENT...]\n\n", out);
    kb_page_wrap(&page, "", 0, KB_TONE_PLAIN, "Checks SIMD kernels against a reference, and times them.");
    fputs("\nCommands:\n", out);
    for (size_t i = 0; i < KB_COUNT(commands); i++) {
        char *lead = kb_format("  %-8s ", commands[i]->name);
        if (commands[i]->summary) {
            kb_page_wrap(&page, lead, (int)strlen(lead), KB_TONE_PLAIN, commands[i]->summary);
        }
        free(lead);
    }
    fputc('\n', out);
    kb_page_wrap(&page, "", 0, KB_TONE_PLAIN,
                 "kbench COMMAND --help describes one. kbench --version names this build.");
}

static kb_exit dispatch(int argc, char **argv, bool *wrote, kb_error *error) {
    const bool help =
        strcmp(argv[0], "help") == 0 || strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0;
    if (help && argc == 1) {
        print_help(stdout);
        return KB_EXIT_OK;
    }
    if (strcmp(argv[0], "--version") == 0) {
        printf("kbench %s\n", kb_version());
        return KB_EXIT_OK;
    }
    kb_strings names = {0};
    for (size_t i = 0; i < KB_COUNT(commands); i++) {
        if (strcmp(argv[help], commands[i]->name) == 0) {
            kb_strings_free(&names);
            return help ? kb_command_start(commands[i], 2, (char *[]){argv[1], "--help", NULL}, wrote, error)
                        : kb_command_start(commands[i], argc, argv, wrote, error);
        }
        if (commands[i]->summary) {
            kb_strings_add(&names, commands[i]->name);
        }
    }
    kb_fail_unknown(error, "command", argv[help], &names);
    return error->exit;
}

/* Given one of these, the OpenMP runtime binds this thread to one CPU as it loads, and kbench would take that
 * for the whole machine. Only .preinit_array runs early enough, before even libc has set `environ`. */
static void forget_thread_binding(int argc, char **argv, char **environment) {
    static const char *const names[] = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
    (void)argc, (void)argv;
    environ = environment;
    for (size_t i = 0; i < KB_COUNT(names); i++) {
        unsetenv(names[i]);
    }
}

typedef void start_function(int argc, char **argv, char **environment);
__attribute__((section(".preinit_array"), used)) static start_function *const at_start =
    forget_thread_binding;

/* Otherwise the tensors' memory could become standard error. Writing to these still fails. */
static void occupy_closed_streams(void) {
    int fd = 0;
    do {
        fd = open("/dev/null", O_RDONLY);
    } while (fd >= 0 && fd <= STDERR_FILENO);
    close(fd);
}

/* The command may have failed before it came to -o, so this reads the arguments again, and knows no other
 * option. */
static void write_error(int argc, char **argv, const kb_error *error) {
    static const struct option known[] = {{"output", required_argument, NULL, 'o'}, {0}};
    kb_strings outputs = {0};
    optind = 0;
    for (int option = 0; (option = getopt_long(argc, argv, "-:o:", known, NULL)) != -1;) {
        if (option == 'o') {
            kb_strings_add(&outputs, optarg);
        } else if (option == 1) {
            kb_inputs_add(optarg);
        }
    }
    kb_outputs_write_error(error, &outputs);
    kb_strings_free(&outputs);
}

int main(int argc, char **argv) {
    occupy_closed_streams();
    /* `make install` links this name to kbench. */
    if (argc > 0 && strcmp(basename(argv[0]), "kbench-ci-gate") == 0) {
        argv[0] = "gate";
        program_invocation_name = "kbench";
    } else if (argc < 2) {
        print_help(stderr);
        return KB_EXIT_USAGE;
    } else {
        argc--, argv++;
    }
    kb_error error = {0};
    bool wrote = false;
    kb_exit exit = dispatch(argc, argv, &wrote, &error);
    if (exit == KB_EXIT_OK && fflush(stdout) != 0) {
        kb_error_set(&error, KB_EXIT_MACHINE, "can't write to standard output: %s", strerror(errno));
        exit = error.exit;
    }
    /* Whatever else went wrong followed from this. */
    if (kb_family_fault()) {
        error = *kb_family_fault();
        exit = error.exit;
    }
    if (*error.message) {
        kb_note("%s", error.message);
    }
    if (exit != KB_EXIT_OK && !wrote) {
        error.exit = exit;
        write_error(argc, argv, &error);
    }
    return (int)exit;
}
