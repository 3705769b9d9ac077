/* gelu's edge sweep. */
#include <stdio.h>

#include "definitions.h"
#include "fields.h"

static const struct {
    int every_length_to; /* normal: past two unrolled 512-bit vectors and a third; then one form a length */
    int one_form_to;
    int varied_cases;
    int longest; /* of the lengths that pass cache blocks */
    int dense;   /* the length that covers the range */
} efforts[KB_LEVEL_COUNT] = {
    [KB_LEVEL_QUICK] = {1, 35, 16, 600, 1000},
    [KB_LEVEL_NORMAL] = {34, 66, 24, 1 << 14, 1 << 17},
    [KB_LEVEL_LONG] = {520, 520, 1000, 1 << 20, 1 << 23},
};

static const char *form_of(int64_t number) {
    return number % 2 ? "tanh" : "erf";
}

static void draw_lengths(kb_level level, kb_random *random, kb_case_sink *sink) {
    for (int n = 0; n <= efforts[level].one_form_to; n++) {
        const int64_t form = kb_random_below(random, 2);
        sink->add(sink, "form=%s,n=%d", form_of(form), n);
        if (n <= efforts[level].every_length_to) {
            sink->add(sink, "form=%s,n=%d", form_of(form + 1), n);
        }
    }
    char fields[64];
    for (int i = 0; i < efforts[level].varied_cases; i++) {
        snprintf(fields, sizeof fields, "form=%s,n=%d", form_of(i),
                 kb_random_int(random, 1, i % 4 < 2 ? 20 : 200));
        kb_unary_add_varied(sink, fields, random);
    }
    for (int edge = 128; edge <= efforts[level].longest; edge *= 2) {
        const int64_t form = kb_random_below(random, 2);
        sink->add(sink, "form=%s,n=%d", form_of(form), edge);
        snprintf(fields, sizeof fields, "form=%s,n=%d", form_of(form + 1), (int)kb_random_past(random, edge));
        kb_unary_add_varied(sink, fields, random);
    }
}

void kb_gelu_draw_cases(kb_level level, kb_random *random, kb_case_sink *sink) {
    draw_lengths(level, random, sink);
    for (int form = 0; form < 2; form++) {
        sink->add(sink, "form=%s,n=%d", form_of(form), efforts[level].dense + 1);
        sink->add(sink, "form=%s,n=37,in_place=true", form_of(form));
        sink->add(sink, "form=%s,n=19,stride=16384", form_of(form)); /* a guard page after each element */
    }
    sink->add(sink, "n=0,stride=2,in_place=true,threads=2");
    sink->add(sink, "n=531,stride=2,in_place=true");
    sink->add(sink, "form=tanh,n=8209,threads=2");
    if (level != KB_LEVEL_QUICK) {
        /* qemu takes minutes to map such spans. */
        sink->add(sink, "n=5,stride=%d", 1 << 30);
        sink->add(sink, "form=tanh,n=19,stride=%d", 1 << 28);
        sink->add(sink, "n=1,threads=3");
        sink->add(sink, "n=40009,in_place=true,threads=2");
        sink->add(sink, "n=70001,threads=3");
        sink->add(sink, "form=tanh,n=20011,stride=3,in_place=true,threads=3");
        sink->add(sink, KB_VERY_LONG "n=%d", kb_costly_length(level));
        sink->add(sink, KB_HUGE "n=%lld", KB_PAST(31, 1) + 64);
        sink->add(sink, KB_HUGE "form=tanh,n=%lld", KB_PAST(31, 1) + 64);
    }
    if (level == KB_LEVEL_LONG) {
        sink->add(sink, KB_VERY_LONG "form=tanh,n=%d,threads=2", KB_PAST_2_24);
    }
}
