/* Errors travel up with their message and exit code; only main prints them. */
#ifndef KB_BASE_ERROR_H
#define KB_BASE_ERROR_H

#include <stdbool.h>

#define KB_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef enum kb_exit {
    KB_EXIT_OK = 0,
    KB_EXIT_FAILED = 1,   /* a kernel failed, or a comparison found a regression */
    KB_EXIT_USAGE = 2,    /* bad usage, spec, library or input file; or nothing ran */
    KB_EXIT_MACHINE = 3,  /* the machine got in the way */
    KB_EXIT_SIGNAL = 128, /* plus the signal's number */
} kb_exit;

typedef struct kb_error {
    kb_exit exit;
    char message[2048];
} kb_error;

void kb_error_set(kb_error *error, kb_exit exit, const char *format, ...) KB_PRINTF(3);
/* Puts "PREFIX: " in front of the message. */
void kb_error_prefix(kb_error *error, const char *format, ...) KB_PRINTF(2);

/* For `return KB_FAIL(...)`. A macro, so that analysers see the false. */
#define KB_FAIL(error, exit, ...) (kb_error_set(error, exit, __VA_ARGS__), false)

/* The code that wins: a signal, then 2, then 1, then 3. */
kb_exit kb_exit_worst(kb_exit first, kb_exit second);

/* Writes "kbench: TEXT" and a newline to standard error, made safe for a terminal. */
void kb_note(const char *format, ...) KB_PRINTF(1);

#endif
