/* A noisy neighbour: bursts of arithmetic and memory traffic, 2 to 100 ms long, half of the time.
 * Usage: bursts SEED. It ends with its parent. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/system.h"
#include "kbench/random.h"

/* Larger than most last-level caches. */
enum {
    WORDS = 8 << 20,
    STRIDE = 8,
    CHUNK = 1 << 15
};

static int64_t draw_microseconds(kb_random *random) {
    return 2000 + kb_random_below(random, 98000);
}

int main(int argc, char **argv) {
    static volatile uint64_t memory[WORDS];
    kb_random random = {.seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 0};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (size_t at = 0;;) {
        for (const int64_t end = kb_now_ns() + 1000 * draw_microseconds(&random); kb_now_ns() < end;) {
            for (const size_t stop = at + CHUNK; at < stop; at += STRIDE) {
                memory[at % WORDS] = kb_random_at(memory[at % WORDS], at);
            }
        }
        usleep((useconds_t)draw_microseconds(&random));
    }
}
