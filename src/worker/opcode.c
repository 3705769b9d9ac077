#include "worker/opcode.h"

#include <string.h>

#define IS_ONE_OF(byte, bytes) (memchr(bytes, byte, sizeof(bytes) - 1) != NULL)

/* Returns the opcode's first byte. An F2 or F3 before it mostly marks a scalar operation. */
static const unsigned char *skip_prefixes(const unsigned char *code, bool *scalar) {
    for (; IS_ONE_OF(*code, "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3") || (*code & 0xf0) == 0x40;
         code++) {
        *scalar = *scalar || *code == 0xf2 || *code == 0xf3;
    }
    return code;
}

bool kb_x86_returns(const unsigned char *code) {
    bool ignored = false;
    return IS_ONE_OF(*skip_prefixes(code, &ignored), "\xc2\xc3");
}

/* With VEX and EVEX, only movaps, movapd, movdqa and the non-temporal moves do. */
static bool avx_needs_alignment(int map, int prefix, unsigned char opcode) {
    const bool has_66 = (prefix & 3) == 1;
    if (map == 1) {
        return IS_ONE_OF(opcode, "\x28\x29\x2b") || (has_66 && IS_ONE_OF(opcode, "\x6f\x7f\xe7"));
    }
    return map == 2 && has_66 && opcode == 0x2a;
}

bool kb_x86_may_need_alignment(const unsigned char *code) {
    bool scalar = false;
    code = skip_prefixes(code, &scalar);
    switch (code[0]) {
    case 0xc5:
        return avx_needs_alignment(1, code[1], code[2]);
    case 0xc4:
        return avx_needs_alignment(code[1] & 31, code[2], code[3]);
    case 0x62:
        return avx_needs_alignment(code[1] & 7, code[2], code[4]);
    case 0x0f:
        /* SSE does, but for scalars, movups, movdqu, half moves and comparisons; as do no integer moves. */
        return scalar
                   ? IS_ONE_OF(code[1], "\x12\x16\x5b\x70\x7c\x7d\xd0\xe6")
                   : !IS_ONE_OF(code[1], "\x10\x11\x12\x13\x16\x17\x2e\x2f\x6e\x7e\xaf\xb6\xb7\xbe\xbf\xd6");
    default:
        return false;
    }
}
