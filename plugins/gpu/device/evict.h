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
