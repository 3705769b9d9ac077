#include "streams.h"

#include <math.h>

#include "kbench/sizes.h"
#include "stream_lines.h"

#ifdef __clang__
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 4")
#endif

enum {
    PREFETCH_AHEAD = 16 * LINE,
    MOST_SLICES = 32,
    LEAST_SLICE_BYTES = 16 << 10,
    SLACK = 64 << 10, /* for rounding up, and for the gaps between streams */
};

const kb_stream_style kb_stream_styles[] = {
    {.ways = 1},
    {.ways = 2},
    {.ways = 4},
    {.ways = 1, .prefetch = true},
    {.ways = 4, .prefetch = true},
    {.ways = 1, .prefetch = true, .non_temporal = true},
    {.ways = 2, .non_temporal = true},
    {.ways = 4, .non_temporal = true},
    {.ways = 4, .prefetch = true, .non_temporal = true},
    {0},
};

/* A step of a loop reads this many lines at each of four places, and writes this many at each of two. The
 * places are neighbours, or the heads of separate streams. Any ratio lies between two of these mixes. */
typedef struct mix {
    int reads, writes;
} mix;

static const mix mixes[] = {{2, 0}, {4, 1}, {2, 1}, {1, 1}, {1, 2}, {1, 4}, {0, 2}};

/* So many steps of one mix. */
typedef struct stretch {
    int mix;
    int64_t steps;
    char *from, *to;
    int64_t from_places[4], to_place; /* from the first place */
    int64_t from_step, to_step;
} stretch;

INLINE void take_steps(const stretch *part, mix lines, int width, bool prefetch, bool non_temporal) {
    const stretch s = *part;
    const char *from = s.from;
    char *to = s.to;
    for (int64_t left = s.steps; left > 0; left--, from += s.from_step, to += s.to_step) {
        UNROLL for (int place = 0; place < 4; place++) {
            UNROLL for (int64_t i = 0; i < 4; i++) {
                const char *at = from + (place ? s.from_places[place] : 0) + i * LINE;
                if (i < lines.reads && prefetch) {
                    __builtin_prefetch(at + PREFETCH_AHEAD);
                }
                if (i < lines.reads) {
                    load_line(width, at);
                }
            }
        }
        UNROLL for (int place = 0; place < 2; place++) {
            UNROLL for (int64_t i = 0; i < 4; i++) {
                char *at = to + place * s.to_place + i * LINE;
                if (i < lines.writes && prefetch && !non_temporal) {
                    __builtin_prefetch(at + PREFETCH_AHEAD, 1);
                }
                if (i < lines.writes) {
                    store_line(width, at, non_temporal);
                }
            }
        }
    }
}

INLINE void run_in_style(const stretch *part, mix lines, int width, kb_stream_style style) {
    begin_lines(width);
    if (style.non_temporal && style.prefetch) {
        take_steps(part, lines, width, true, true);
    } else if (style.non_temporal) {
        take_steps(part, lines, width, false, true);
    } else if (style.prefetch) {
        take_steps(part, lines, width, true, false);
    } else {
        take_steps(part, lines, width, false, false);
    }
}

INLINE void run_mix(const stretch *part, int width, kb_stream_style style) {
    switch (part->mix) {
    case 0:
        run_in_style(part, mixes[0], width, style);
        break;
    case 1:
        run_in_style(part, mixes[1], width, style);
        break;
    case 2:
        run_in_style(part, mixes[2], width, style);
        break;
    case 3:
        run_in_style(part, mixes[3], width, style);
        break;
    case 4:
        run_in_style(part, mixes[4], width, style);
        break;
    case 5:
        run_in_style(part, mixes[5], width, style);
        break;
    default:
        run_in_style(part, mixes[6], width, style);
    }
}

static void run_stretch(const stretch *part, const kb_stream *stream) {
    if (stream->vector_bytes == 64) {
        run_mix(part, 64, stream->style);
    } else if (stream->vector_bytes == 32) {
        run_mix(part, 32, stream->style);
    } else {
        run_mix(part, 16, stream->style);
    }
    end_lines(stream->vector_bytes);
}

static int64_t read_by_step(int index) {
    return (int64_t)4 * LINE * mixes[index].reads;
}

static int64_t written_by_step(int index) {
    return (int64_t)2 * LINE * mixes[index].writes;
}

/* Streams that are a multiple of 4 KiB apart compete for one set of a cache, and a load waits for any store
 * with the same low bits. So each starts this much later in its page than the one before it. */
static int64_t staggered(int64_t bytes) {
    const int64_t page = 4096, stagger = 9 * (int64_t)LINE;
    return bytes > page ? (bytes - stagger + page - 1) / page * page + stagger : bytes;
}

/* Lays the stretch out from *room on, and moves that past it. */
static stretch lay_out(int index, double steps, int ways, char **room) {
    stretch part = {.mix = index, .steps = llround(steps), .from = *room};
    part.from_step = read_by_step(index) / ways;
    const int64_t length = staggered(part.steps * part.from_step);
    for (int place = 0; place < 4; place++) {
        part.from_places[place] = place % ways * length + place / ways * (read_by_step(index) / 4);
    }
    part.to = part.from + ways * length;
    part.to_step = written_by_step(index) / (ways > 1 ? 2 : 1);
    const int64_t to_length = staggered(part.steps * part.to_step);
    part.to_place = ways > 1 ? to_length : written_by_step(index) / 2;
    *room = part.to + (ways > 1 ? 2 : 1) * to_length;
    return part;
}

/* Two neighbouring mixes, for as many steps as add up to the stream's reads and writes. */
static void plan(const kb_stream *stream, stretch parts[2]) {
    const double read = (double)stream->read, written = (double)stream->written;
    int first = 0;
    while (written * (double)read_by_step(first + 1) > read * (double)written_by_step(first + 1)) {
        first++;
    }
    const double reads[] = {(double)read_by_step(first), (double)read_by_step(first + 1)};
    const double writes[] = {(double)written_by_step(first), (double)written_by_step(first + 1)};
    const double determinant = reads[0] * writes[1] - reads[1] * writes[0];
    char *room = stream->buffer;
    parts[0] =
        lay_out(first, (read * writes[1] - written * reads[1]) / determinant, stream->style.ways, &room);
    parts[1] =
        lay_out(first + 1, (written * reads[0] - read * writes[0]) / determinant, stream->style.ways, &room);
}

static void run_slices(const stretch *part, const kb_stream *stream) {
    const int64_t slices = kb_min(MOST_SLICES, 1 + (stream->read + stream->written) / LEAST_SLICE_BYTES);
    for (int64_t i = 0; i < slices; i++) {
        const int64_t place = stream->backwards ? slices - 1 - i : i;
        const int64_t first = part->steps * place / slices;
        stretch slice = *part;
        slice.steps = part->steps * (place + 1) / slices - first;
        slice.from += first * part->from_step;
        slice.to += first * part->to_step;
        run_stretch(&slice, stream);
    }
}

int64_t kb_stream_run(kb_stream *stream, int64_t passes) {
    stretch parts[2];
    plan(stream, parts);
    /* A copy, since another thread's stream may share the cache line. */
    kb_stream own = *stream;
    for (int64_t pass = 0; pass < passes; pass++) {
        for (int i = 0; i < 2; i++) {
            if (parts[i].steps > 0) {
                (own.zigzag ? run_slices : run_stretch)(&parts[i], &own);
            }
        }
        own.backwards = !own.backwards;
    }
    stream->backwards = own.backwards;
    int64_t moved = 0;
    for (int i = 0; i < 2; i++) {
        moved += passes * parts[i].steps * (read_by_step(parts[i].mix) + written_by_step(parts[i].mix));
    }
    return moved;
}

void kb_stream_warm_code(const kb_stream *stream) {
    _Alignas(LINE) char buffer[KB_STREAM_LEAST_BYTES + SLACK];
    const double scale = KB_STREAM_LEAST_BYTES / (double)(stream->read + stream->written);
    kb_stream small = *stream;
    small.buffer = buffer;
    small.read = llround(scale * (double)stream->read);
    small.written = KB_STREAM_LEAST_BYTES - small.read;
    kb_stream_run(&small, 1);
}

int64_t kb_stream_room(int64_t bytes) {
    return bytes + SLACK;
}

int kb_stream_vector_bytes(bool (*usable)(const char *isa)) {
    return widest_vector(usable);
}
