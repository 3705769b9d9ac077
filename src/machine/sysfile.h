/* Reads the small text files of /sys and /proc, any of which may be missing. */
#ifndef KB_MACHINE_SYSFILE_H
#define KB_MACHINE_SYSFILE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/affinity.h"

/* The rest of the first line of FOLDER/NAME that starts with `key`, without the blanks and colon that follow
 * the key. An empty key gives the first line. NULL if there is none; else the caller frees it. */
char *kb_sysfile_text(const char *folder, const char *name, const char *key);

/* The whole number that this text starts with, in decimal or with 0x. */
int64_t kb_sysfile_number(const char *folder, const char *name, const char *key, int64_t fallback);

/* Whether a list such as "0-3,8" holds `cpu`. A NULL list holds none. */
bool kb_cpu_list_contains(const char *list, int cpu);
/* Such a list, of CPUs in rising order. Allocated. */
char *kb_cpu_list_text(kb_cpu_list cpus);

#endif
