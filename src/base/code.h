/* From the address of an instruction to its library, and from there to a line of source. */
#ifndef KB_BASE_CODE_H
#define KB_BASE_CODE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct kb_code {
    const char *path;   /* of the library; "" for this program, and NULL if the address is in no file */
    const char *symbol; /* or NULL */
    uintptr_t offset;   /* the address that the file itself gives it */
} kb_code;

/* Allocates nothing. Not async-signal-safe, but the one lock that it takes is recursive. */
kb_code kb_code_at(uintptr_t address);
/* The instruction that a signal handler's context stopped at. */
uintptr_t kb_interrupted_instruction(const void *context);

/* "tile.h:12, inlined at kernel.c:80", allocated; NULL without debug information or addr2line. */
char *kb_source_line(const char *path, uint64_t offset);

#endif
