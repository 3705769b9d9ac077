/* Nothing but independent arithmetic, for the device's limits. Each thread takes `steps` steps. */

enum {
    PEAK_SUMS = 64 /* enough for a CPU's vector units too */
};

INLINE uint32_t multiply_floats(uint32_t steps) {
    /* Neither is known to the compiler, and the sums settle on an ordinary number. */
    const float scale = 1.0f / (float)steps, offset = (float)thread_index() + 1;
    float sums[PEAK_SUMS], total = 0;
#pragma unroll
    for (uint32_t i = 0; i < PEAK_SUMS; i++) {
        sums[i] = (float)i;
    }
#pragma unroll 2
    for (uint32_t done = 0; done < steps; done += PEAK_SUMS) {
#pragma unroll
        for (uint32_t i = 0; i < PEAK_SUMS; i++) {
            sums[i] = sums[i] * scale + offset;
        }
    }
#pragma unroll
    for (uint32_t i = 0; i < PEAK_SUMS; i++) {
        total += sums[i];
    }
    return bits_of_float(total);
}

INLINE uint32_t multiply_bytes(uint32_t steps) {
    uint32_t sums[PEAK_SUMS], total = 0;
#pragma unroll
    for (uint32_t i = 0; i < PEAK_SUMS; i++) {
        sums[i] = thread_index() + i;
    }
#pragma unroll 1
    for (uint32_t done = 0; done < steps; done += PEAK_SUMS) {
#pragma unroll
        for (uint32_t i = 0; i < PEAK_SUMS; i++) {
            sums[i] = add_byte_products(sums[i], ~steps, sums[i]);
        }
    }
#pragma unroll
    for (uint32_t i = 0; i < PEAK_SUMS; i++) {
        total += sums[i];
    }
    return total;
}

#define PEAK_KERNEL(name, work)                                           \
    KERNEL name(GLOBAL uint32_t *out, uint32_t steps) {                   \
        out[group_index() * group_size() + thread_index()] = work(steps); \
    }

/* Fills the device's caches with a buffer of no interest. The first launch also writes to it, since pages
 * that were never written may all be one page of zeros. Later ones only read: dirty lines would be written
 * back in the time of the next kernel. */
#define EVICT_KERNEL(name, mark)                                                      \
    KERNEL name(GLOBAL uint32_t *words, uint32_t stride) {                            \
        const uint32_t at = (group_index() * group_size() + thread_index()) * stride; \
        if (words[at] != (at | (mark))) {                                             \
            words[at] = at | (mark);                                                  \
        }                                                                             \
    }
