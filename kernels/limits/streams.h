/* Loops that only load and store, in the widest vectors that the CPU has. */
#ifndef KB_LIMITS_STREAMS_H
#define KB_LIMITS_STREAMS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    KB_STREAM_LEAST_BYTES = 4 << 10
};

/* No one way of moving data is the fastest on every CPU and at every size, so a probe tries several. */
typedef struct kb_stream_style {
    int ways;          /* the reads are 1, 2 or 4 streams side by side, and the writes up to 2 */
    bool prefetch;     /* in software */
    bool non_temporal; /* the stores bypass the caches */
} kb_stream_style;

/* Ends with zeros. Those that leave their data in the caches come first. */
extern const kb_stream_style kb_stream_styles[];

typedef struct kb_stream {
    char *buffer; /* on a cache line, with kb_stream_room(read + written) bytes */
    int64_t read, written;
    int vector_bytes;
    /* Passes take the buffer's slices forwards and backwards by turns. A cache of any size then serves the
     * share of them that it would of random reads. */
    bool zigzag, backwards;
    kb_stream_style style;
} kb_stream;

/* `usable` says whether an ISA can run. */
int kb_stream_vector_bytes(bool (*usable)(const char *isa));
int64_t kb_stream_room(int64_t bytes);

/* Returns the bytes that it moved: in each pass, about `read` and `written`. */
int64_t kb_stream_run(kb_stream *stream, int64_t passes);
/* Brings the code of a pass into the caches, and none of its data. */
void kb_stream_warm_code(const kb_stream *stream);

#endif
