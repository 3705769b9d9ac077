/* Divides a run of like items among threads. */
#ifndef KB_SHARES_H
#define KB_SHARES_H

#include <stdint.h>

/* Items `first` to `end` - 1, which are share number `index`. */
typedef struct kb_share {
    int64_t first, end;
    int index;
} kb_share;

typedef void kb_share_job(const void *context, kb_share share);

/* How many threads to use, if each needs `least` of the `work` to be worth waking. */
static inline int kb_threads_for(int threads, int64_t work, int64_t least) {
    return threads <= 1 || work < 2 * least ? 1 : work / least < threads ? (int)(work / least) : threads;
}

/* No share is empty. One thread stays out of OpenMP, where even a team of one costs an allocation. */
static inline void kb_share_out(int64_t count, int threads, kb_share_job *job, const void *context) {
    const int shares = count < threads ? (int)count : threads;
    if (shares == 1) {
        job(context, (kb_share){0, count, 0});
    } else if (shares > 1) {
        const int64_t each = count / shares, extra = count % shares;
#pragma omp parallel for schedule(static) num_threads(shares)
        for (int i = 0; i < shares; i++) {
            const int64_t first = i * each + (i < extra ? i : extra);
            job(context, (kb_share){first, first + each + (i < extra), i});
        }
    }
}

#endif
