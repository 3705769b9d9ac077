/* What the user chose about checking and timing. */
#ifndef KB_CHECK_SETTINGS_H
#define KB_CHECK_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum kb_check {
    KB_CHECK_EXACT,
    KB_CHECK_RANDOM,
    KB_CHECK_SPECIAL,
    KB_CHECK_BOUNDS,
    KB_CHECK_STATE,
    KB_CHECK_REPEAT,
    KB_CHECK_COUNT,
} kb_check;

/* Ends with NULL. */
extern const char *const kb_check_names[KB_CHECK_COUNT + 1];

enum {
    KB_DEFAULT_SEED = 1
};

typedef struct kb_settings {
    uint64_t seed;
    bool skipped[KB_CHECK_COUNT];
    double timeout;     /* seconds; 0 lets it grow with the case's work */
    double max_memory;  /* bytes; 0 is half of what is available */
    const char *dump;   /* a folder, or NULL */
    double time, slice; /* seconds */
} kb_settings;

#endif
