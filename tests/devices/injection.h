/* Makes one call of a driver's API fail: the first of the function INJECT_FUNCTION, with the code
 * INJECT_CODE. The file INJECT_MARK is made then, which spares the workers that follow. */
#ifndef KB_TESTS_INJECTION_H
#define KB_TESTS_INJECTION_H

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* 0, which is success in both APIs, for any other call. */
static inline int injected_code(const char *function) {
    const char *chosen = getenv("INJECT_FUNCTION"), *code = getenv("INJECT_CODE"),
               *mark = getenv("INJECT_MARK");
    if (!chosen || !code || !mark || strcmp(chosen, function) != 0) {
        return 0;
    }
    const int file = open(mark, O_CREAT | O_EXCL | O_WRONLY, 0600);
    return file >= 0 && close(file) == 0 ? (int)strtol(code, NULL, 10) : 0;
}

#endif
