/* softmax's edge sweep. */
#include <stdio.h>

#include "definition.h"
#include "definitions.h"

static const struct {
    int every_length_to; /* normal: past two unrolled rows of four 512-bit vectors */
    int every_height_to;
    int varied_cases;
    int longest; /* of the rows that pass cache blocks */
} efforts[KB_LEVEL_COUNT] = {
    [KB_LEVEL_QUICK] = {35, 3, 12, 256},
    [KB_LEVEL_NORMAL] = {130, 18, 24, 1 << 14},
    [KB_LEVEL_LONG] = {1100, 130, 1500, 1 << 21},
};

/* Enough for each pattern of the special check to have a row. */
enum {
    ROWS = 5
};

static const char *const always[] = {
    "rows=0,cols=7",
    "rows=0,cols=0,in_place=true,threads=2",
    "cols=1",
    "rows=37,cols=3",
    "rows=19,cols=21,stride=2,in_place=true",
    "rows=3,cols=7,stride=16384", /* a guard page after each element */
    "rows=2,cols=2067,in_place=true",
    "cols=2051,stride=2",
};

static const char *const beyond_quick[] = {
    "cols=5,stride=1073741824", /* qemu takes minutes to map such spans */
    "rows=5,cols=4,stride=268435456",
    "rows=3,cols=0,threads=3",
    "cols=1,threads=3",
    "rows=4099,cols=5,threads=2",
    "rows=257,cols=128,in_place=true,threads=3",
    "rows=263,cols=67,stride=3,threads=2",
    "rows=7,cols=4111,threads=3",
    "cols=20011,threads=2",
    "cols=25013,stride=2,in_place=true,threads=3",
    "rows=2,cols=33023,in_place=true,threads=3",
    "cols=131075",
};

static void add_varied(kb_case_sink *sink, int64_t rows, int64_t cols, kb_random *random) {
    char fields[64];
    snprintf(fields, sizeof fields, "rows=%d,cols=%d", (int)rows, (int)cols);
    kb_unary_add_varied(sink, fields, random);
}

void kb_softmax_draw_cases(kb_level level, kb_random *random, kb_case_sink *sink) {
    for (int cols = 0; cols <= efforts[level].every_length_to; cols++) {
        sink->add(sink, "rows=%d,cols=%d", ROWS, cols);
    }
    for (int rows = 1; rows <= efforts[level].every_height_to; rows++) {
        sink->add(sink, "rows=%d,cols=%d", rows, kb_random_int(random, 2, 40));
    }
    for (int i = 0; i < efforts[level].varied_cases; i++) {
        const int64_t rows = kb_random_between(random, 1, 9);
        add_varied(sink, rows, kb_random_between(random, 1, i % 2 ? 17 : 150), random);
    }
    for (int edge = 256; edge <= efforts[level].longest; edge *= 2) {
        sink->add(sink, "rows=2,cols=%d", edge);
        add_varied(sink, ROWS, kb_random_past(random, edge), random);
    }
    for (size_t i = 0; i < sizeof always / sizeof always[0]; i++) {
        sink->add(sink, "%s", always[i]);
    }
    for (size_t i = 0; i < sizeof beyond_quick / sizeof beyond_quick[0] && level != KB_LEVEL_QUICK; i++) {
        sink->add(sink, "%s", beyond_quick[i]);
    }
    if (level == KB_LEVEL_QUICK) {
        sink->add(sink, "cols=16411,threads=2");
    } else {
        sink->add(sink, KB_VERY_LONG "cols=%d", kb_costly_length(level));
        sink->add(sink, KB_VERY_LONG "rows=%d,cols=1", kb_costly_length(level));
        sink->add(sink, KB_HUGE "rows=%lld,cols=1024", KB_PAST(31, 1024));
    }
}
