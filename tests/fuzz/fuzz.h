/* What the libFuzzer targets share. */
#ifndef KB_TESTS_FUZZ_H
#define KB_TESTS_FUZZ_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert, it survives NDEBUG. */
static inline void fuzz_require(bool holds, const char *property, const char *detail) {
    if (!holds) {
        fprintf(stderr, "property broken: %s: %s\n", property, detail);
        abort();
    }
}

#endif
