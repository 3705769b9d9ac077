#include "spec/source.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"

enum {
    LIMIT_MIB = 16,
    LIMIT_BYTES = LIMIT_MIB << 20,
};

bool kb_source_read(FILE *file, char **bytes, size_t *size, kb_error *error) {
    kb_inputs_add_stream(file);
    /* Pages that the read doesn't reach cost nothing. */
    char *buffer = kb_must(malloc(LIMIT_BYTES + 1));
    *size = fread(buffer, 1, LIMIT_BYTES + 1, file);
    if (ferror(file)) {
        kb_error_set(error, KB_EXIT_USAGE, "can't be read: %s", strerror(errno));
    } else if (*size > LIMIT_BYTES) {
        kb_error_set(error, KB_EXIT_USAGE, "too large: the limit for a spec is %d MiB", LIMIT_MIB);
    } else {
        *bytes = buffer;
        return true;
    }
    free(buffer);
    return false;
}

/* NULL for UTF-8. Without a mark, the first character of JSON is ASCII, so one of its bytes is 0. */
static const char *wide_encoding(const char *bytes, size_t size) {
    if (size < 2) {
        return NULL;
    }
    if (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] != 0 && bytes[1] == 0)) {
        return "UTF-16LE";
    }
    return memcmp(bytes, "\xfe\xff", 2) == 0 || (bytes[0] == 0 && bytes[1] != 0) ? "UTF-16BE" : NULL;
}

/* `text` has room for twice `*size`, which becomes the converted size. */
static bool convert(const char *encoding, const char *bytes, size_t *size, char *text, kb_error *error) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        return KB_FAIL(error, KB_EXIT_USAGE, "this system can't convert %s; save the spec as UTF-8",
                       encoding);
    }
    char *in = (char *)bytes, *out = text;
    size_t in_left = *size, out_left = 2 * *size;
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    *size = (size_t)(out - text);
    return in_left == 0 ||
           KB_FAIL(error, KB_EXIT_USAGE, "looks like %s, but is malformed at byte %td", encoding, in - bytes);
}

static bool check_no_nul(const char *text, size_t size, kb_error *error) {
    if (strlen(text) == size) {
        return true;
    }
    int line = 1;
    for (; *text; text++) {
        line += *text == '\n';
    }
    return KB_FAIL(error, KB_EXIT_USAGE, "line %d: a NUL byte; a spec is JSON text in UTF-8 or UTF-16", line);
}

bool kb_source_decode(const char *bytes, size_t size, char **text, kb_error *error) {
    const char *encoding = wide_encoding(bytes, size);
    char *decoded = kb_alloc((encoding ? 2 * size : size) + 1, 1);
    if (!encoding) {
        memcpy(decoded, bytes, size);
    }
    if ((encoding && !convert(encoding, bytes, &size, decoded, error)) ||
        !check_no_nul(decoded, size, error)) {
        free(decoded);
        return false;
    }
    if (strncmp(decoded, "\xef\xbb\xbf", 3) == 0) {
        memmove(decoded, decoded + 3, size - 2);
    }
    *text = decoded;
    return true;
}
