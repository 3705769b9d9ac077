/* Single elements and short runs of bytes, in portable C for every ISA. simd.h describes the names. */
#ifndef KB_SIMD_ELEMENTS_H
#define KB_SIMD_ELEMENTS_H

enum {
    KB_F32_INFINITY = 0x7f800000,
    KB_F32_QUIET = 0x400000,     /* keeps a NaN a NaN when its low bits are cut off */
    KB_BF16_UNDER_HALF = 0x7fff, /* with the last kept bit added, this carries exactly when RNE rounds up */
    KB_F16_REBIAS = (127 - 15) << 23,
};

KB_INLINE int64_t kb_type_bytes(kb_dtype type) {
    return (int64_t)kb_dtype_size(type);
}

/* The ends of the range of s16, s8 or u8. */
KB_INLINE int32_t kb_narrow_least(kb_dtype type) {
    return (int32_t)kb_dtypes[type].least;
}

KB_INLINE int32_t kb_narrow_most(kb_dtype type) {
    return (int32_t)kb_dtypes[type].most;
}

KB_INLINE float kb_float_of_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

KB_INLINE uint32_t kb_bits_of_float(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

KB_INLINE float kb_f16_to_float(uint16_t half) {
    const uint32_t magnitude = half & 0x7fffU, sign = (half & 0x8000U) << 16;
    uint32_t bits = (magnitude << 13) + KB_F16_REBIAS;
    if (magnitude >= 0x7c00) {
        bits |= KB_F32_INFINITY;
    } else if (magnitude < 0x400) {
        bits = kb_bits_of_float((float)magnitude * 0x1p-24F);
    }
    return kb_float_of_bits(bits | sign);
}

KB_INLINE uint16_t kb_float_to_f16(float value) {
    const uint32_t bits = kb_bits_of_float(value) & 0x7fffffffU;
    const float magnitude = kb_float_of_bits(bits);
    uint32_t half = bits > KB_F32_INFINITY ? 0x7e00 : 0x7c00;
    if (magnitude < 0x1p-14F) {
        /* Above 0.5, f32's spacing is that of f16's denormals, so the addition does the rounding. */
        half = kb_bits_of_float(magnitude + 0.5F) - kb_bits_of_float(0.5F);
    } else if (magnitude < 0x1p16F) {
        half = (bits - KB_F16_REBIAS + 0xfff + (bits >> 13 & 1)) >> 13;
    }
    return (uint16_t)(half | (kb_bits_of_float(value) >> 16 & 0x8000));
}

KB_INLINE uint16_t kb_float_to_bf16(float value) {
    const uint32_t bits = kb_bits_of_float(value);
    const bool is_nan = (bits & 0x7fffffffU) > KB_F32_INFINITY;
    return (uint16_t)((is_nan ? bits | KB_F32_QUIET : bits + KB_BF16_UNDER_HALF + (bits >> 16 & 1)) >> 16);
}

KB_INLINE int32_t kb_float_to_whole(float value, int32_t least, int32_t most) {
    const double wide = value, above = wide > least ? wide : least, within = above < most ? above : most;
    /* The spacing is 1 near the constant, so this rounds with no call to libm. */
    return (int32_t)(within + 0x1.8p52 - 0x1.8p52);
}

KB_INLINE float kb_load_one_as(kb_dtype type, const void *from) {
    switch (type) {
    case KB_U8:
        return *(const uint8_t *)from;
    case KB_S8:
        return *(const int8_t *)from;
    case KB_S16:
        return *(const int16_t *)from;
    case KB_S32:
        return (float)*(const int32_t *)from;
    case KB_F16:
        return kb_f16_to_float(*(const uint16_t *)from);
    case KB_BF16:
        return kb_float_of_bits((uint32_t) * (const uint16_t *)from << 16);
    default:
        return *(const float *)from;
    }
}

KB_INLINE void kb_store_one_as(kb_dtype type, void *to, float value) {
    switch (type) {
    case KB_U8:
    case KB_S8:
        *(uint8_t *)to = (uint8_t)kb_float_to_whole(value, kb_narrow_least(type), kb_narrow_most(type));
        break;
    case KB_S16:
        *(int16_t *)to = (int16_t)kb_float_to_whole(value, INT16_MIN, INT16_MAX);
        break;
    case KB_S32:
        *(int32_t *)to = kb_float_to_whole(value, INT32_MIN, INT32_MAX);
        break;
    case KB_F16:
        *(uint16_t *)to = kb_float_to_f16(value);
        break;
    case KB_BF16:
        *(uint16_t *)to = kb_float_to_bf16(value);
        break;
    default:
        *(float *)to = value;
    }
}

KB_INLINE int32_t kb_dot_word(const void *from) {
    int32_t word = 0;
    memcpy(&word, from, sizeof word);
    return word;
}

/* These move 1 to 8 bytes between memory and the low end of a word, for ISAs with no masked loads and stores.
 * Two accesses that overlap cover any length between two powers of 2. */
KB_INLINE uint64_t kb_load_both_ends(const char *from, int64_t bytes, int64_t piece) {
    uint32_t low = 0, high = 0;
    memcpy(&low, from, (size_t)piece);
    memcpy(&high, from + bytes - piece, (size_t)piece);
    return low | (uint64_t)high << 8 * (bytes - piece);
}

KB_INLINE void kb_store_both_ends(char *to, uint64_t word, int64_t bytes, int64_t piece) {
    const uint64_t high = word >> 8 * (bytes - piece);
    memcpy(to, &word, (size_t)piece);
    memcpy(to + bytes - piece, &high, (size_t)piece);
}

KB_INLINE uint64_t kb_load_bytes(const void *from, int64_t bytes) {
    if (bytes >= 4) {
        return kb_load_both_ends((const char *)from, bytes, 4);
    }
    return bytes >= 2 ? kb_load_both_ends((const char *)from, bytes, 2) : *(const uint8_t *)from;
}

KB_INLINE void kb_store_bytes(void *to, uint64_t word, int64_t bytes) {
    if (bytes >= 4) {
        kb_store_both_ends((char *)to, word, bytes, 4);
    } else if (bytes >= 2) {
        kb_store_both_ends((char *)to, word, bytes, 2);
    } else {
        *(uint8_t *)to = (uint8_t)word;
    }
}

/* 16 bytes in a register. Packing is bound by memory, so wider vectors would gain little. */
#define KB_CHUNK_BYTES 16
typedef int8_t kb_chunk __attribute__((vector_size(KB_CHUNK_BYTES)));

KB_INLINE kb_chunk kb_chunk_load(const void *from) {
    kb_chunk bytes;
    memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

KB_INLINE void kb_chunk_store(void *to, kb_chunk bytes) {
    memcpy(to, &bytes, sizeof bytes);
}

/* 1 to 16 bytes, and zeros after them. */
KB_INLINE kb_chunk kb_chunk_load_first(const void *from, int64_t bytes) {
    typedef uint64_t halves __attribute__((vector_size(KB_CHUNK_BYTES)));
    if (bytes == KB_CHUNK_BYTES) {
        return kb_chunk_load(from);
    }
    if (bytes < 8) {
        return (kb_chunk)(halves){kb_load_bytes(from, bytes), 0};
    }
    uint64_t low = 0;
    memcpy(&low, from, sizeof low);
    return (kb_chunk)(halves){low, bytes > 8 ? kb_load_bytes((const char *)from + 8, bytes - 8) : 0};
}

#endif
