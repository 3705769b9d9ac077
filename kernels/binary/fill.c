/* The inputs on which compare and minmax are checked. They are made as bits, so that no conversion can
 * change a NaN or round an s64. */
#include <string.h>

#include "definition.h"
#include "kbench/dtype.h"

enum {
    FAVOURITES = 3,
    /* Rounds 0 and 1 put the specials in a and in b; mixed, a NaN in one would hide a lost one in the other.
     */
    SPECIAL_ROUNDS = 3,
    /* A longer operand repeats this many drawn elements. It is prime, so that a wrong offset still shows. */
    MOST_DRAWN = 1048573,
};

/* A real type, or one part of a complex one. */
typedef struct format {
    int bits, fraction_bits; /* bool has one bit; integers have no fraction */
    int parts;
} format;

static format format_of(kb_dtype type) {
    const kb_dtype_traits *part = &kb_dtypes[kb_dtype_part(type)];
    return (format){type == KB_BOOL ? 1 : 8 * (int)part->size, part->fraction_bits,
                    kb_dtype_is_complex(type) ? 2 : 1};
}

typedef struct filler {
    format format;
    kb_fill kind;
    kb_random random;
    uint64_t sign, least_normal, infinity; /* the last two for floats */
    uint64_t favourites[FAVOURITES][2];
} filler;

static uint64_t get(const filler *f, const void *array, int64_t index) {
    return f->format.bits <= 8    ? ((const uint8_t *)array)[index]
           : f->format.bits == 16 ? ((const uint16_t *)array)[index]
           : f->format.bits == 32 ? ((const uint32_t *)array)[index]
                                  : ((const uint64_t *)array)[index];
}

static void set(const filler *f, void *array, int64_t index, uint64_t bits) {
    if (f->format.bits <= 8) {
        ((uint8_t *)array)[index] = (uint8_t)(f->format.bits == 1 ? bits & 1 : bits);
    } else if (f->format.bits == 16) {
        ((uint16_t *)array)[index] = (uint16_t)bits;
    } else if (f->format.bits == 32) {
        ((uint32_t *)array)[index] = (uint32_t)bits;
    } else {
        ((uint64_t *)array)[index] = bits;
    }
}

/* Without a division, which would be most of the time that a large fill takes. */
static uint64_t below(filler *f, uint64_t limit) {
    return (kb_random_next(&f->random) >> 32) * limit >> 32;
}

/* `random` has all integers, and floats from 2^-7 to 2^9 in size. `exact` has integers near 0, and floats of
 * any size. Neither they nor their neighbours are denormal, since one check turns flush-to-zero on. */
static uint64_t ordinary(filler *f) {
    const uint64_t bits = kb_random_next(&f->random);
    if (f->format.fraction_bits == 0) {
        return f->kind == KB_FILL_EXACT ? bits % 8 - 4 : bits;
    }
    const uint64_t top = f->infinity >> f->format.fraction_bits;
    const uint64_t exponent = f->kind == KB_FILL_EXACT ? 2 + below(f, top - 3) : top / 2 - 7 + below(f, 16);
    return (bits & (f->sign | (f->least_normal - 1))) | exponent << f->format.fraction_bits;
}

static uint64_t either_sign(filler *f, uint64_t size) {
    return below(f, 2) * f->sign | size;
}

/* Quiet or signalling, with the least or the greatest payload. */
static uint64_t any_nan(filler *f) {
    const uint64_t payloads[] = {f->least_normal / 2, f->least_normal / 2, 1, f->least_normal - 1};
    return f->infinity | payloads[below(f, 4)];
}

static uint64_t special(filler *f) {
    if (f->format.fraction_bits == 0) {
        /* Around 0, the sign, where the low half carries, and where f32 and f64 stop counting by ones. */
        const uint64_t half = (uint64_t)1 << f->format.bits / 2;
        const uint64_t edges[] = {0, f->sign, f->sign, half, half / 2, 1 << 24, (uint64_t)1 << 53};
        const uint64_t edge = edges[below(f, sizeof edges / sizeof edges[0])], near = edge + below(f, 3) - 1;
        return below(f, 4) ? near : -near;
    }
    const uint64_t sizes[] = {
        0, 0, 0, 1, f->least_normal - 1, f->least_normal, f->infinity - 1, f->infinity, f->infinity};
    return either_sign(f, below(f, 4) ? sizes[below(f, sizeof sizes / sizeof sizes[0])] : any_nan(f));
}

/* One step away, or different in one bit or in the sign. */
static uint64_t neighbour(filler *f, uint64_t bits) {
    const int free_bits = f->format.fraction_bits ? f->format.fraction_bits : f->format.bits;
    switch (below(f, 4)) {
    case 0:
        return bits + 1;
    case 1:
        return bits - 1;
    case 2:
        return bits ^ f->sign;
    default:
        return bits ^ (uint64_t)1 << below(f, (uint64_t)free_bits);
    }
}

/* `shared` of every 8 elements are favourites, which both operands have. `specials` of 8 parts are special.
 */
static void fill_operand(filler *f, void *array, int64_t count, uint64_t shared, uint64_t specials) {
    const int parts = f->format.parts;
    for (int64_t i = 0; i < kb_min(count, MOST_DRAWN); i++) {
        const uint64_t *favourite =
            shared && below(f, 8) < shared ? f->favourites[below(f, FAVOURITES)] : NULL;
        for (int part = 0; part < parts; part++) {
            const bool is_special = specials && below(f, 8) < specials;
            set(f, array, i * parts + part,
                is_special  ? special(f)
                : favourite ? favourite[part]
                            : ordinary(f));
        }
    }
    const int64_t size = (int64_t)parts * ((f->format.bits + 7) / 8);
    for (int64_t first = MOST_DRAWN; first < count; first += MOST_DRAWN) {
        memcpy((char *)array + first * size, array, (size_t)(kb_min(count - first, MOST_DRAWN) * size));
    }
}

/* Half of the larger operand's elements become equal to one that they meet, or its neighbour in one part. */
static void relate(filler *f, const kb_broadcast *all, void *const *dense) {
    const int larger = all->counts[BINARY_A] >= all->counts[BINARY_B] ? BINARY_A : BINARY_B;
    const int other = larger == BINARY_A ? BINARY_B : BINARY_A, parts = f->format.parts;
    const uint64_t meetings = (uint64_t)(all->counts[BINARY_OUT] / all->counts[larger]);
    for (kb_broadcast_cursor at = {0}; at.index[BINARY_OUT] < all->counts[BINARY_OUT];
         kb_broadcast_next(all, &at)) {
        const uint64_t choice = below(f, 4 * meetings);
        const int changed = choice == 1 ? (int)below(f, (uint64_t)parts) : -1;
        for (int part = 0; part < parts && choice < 2; part++) {
            const uint64_t bits = get(f, dense[other], at.index[other] * parts + part);
            set(f, dense[larger], at.index[larger] * parts + part,
                part == changed ? neighbour(f, bits) : bits);
        }
    }
}

/* The last element is in every kernel's tail. */
static void plant(filler *f, void *array, int64_t count) {
    const int parts = f->format.parts;
    for (int64_t i = 0; i < count * parts; i++) {
        if (below(f, 3) == 0) {
            set(f, array, i, special(f));
        }
    }
    const int64_t last = count * parts - 1 - (int64_t)below(f, (uint64_t)parts);
    set(f, array, last, f->format.fraction_bits ? either_sign(f, any_nan(f)) : f->sign - below(f, 2));
}

static filler filler_for(kb_dtype type, kb_fill kind, kb_random *random) {
    filler f = {format_of(type), kind, .random = {kb_random_next(random), 0}};
    f.sign = (uint64_t)1 << (f.format.bits - 1);
    f.least_normal = (uint64_t)1 << f.format.fraction_bits;
    f.infinity = f.sign - f.least_normal;
    for (int i = 0; i < FAVOURITES; i++) {
        f.favourites[i][0] = ordinary(&f);
        f.favourites[i][1] = ordinary(&f);
    }
    return f;
}

bool kb_binary_fill(const kb_fill_job *job) {
    const kb_broadcast all = kb_broadcast_of(job->values);
    const bool is_empty = all.counts[BINARY_OUT] == 0;
    /* bool has no values that the random ones lack. */
    const int rounds = job->kind == KB_FILL_RANDOM                                       ? 1
                       : job->kind == KB_FILL_INVALID || all.type == KB_BOOL || is_empty ? 0
                       : job->kind == KB_FILL_SPECIAL                                    ? SPECIAL_ROUNDS
                                                                                         : 1;
    if (job->round >= rounds) {
        return false;
    }
    filler f = filler_for(all.type, job->kind, job->random);
    const bool in_both = job->kind == KB_FILL_SPECIAL && job->round == SPECIAL_ROUNDS - 1;
    /* If each is broadcast along the other, an element meets many, and can be made equal to just one. */
    const bool crossed =
        all.counts[BINARY_OUT] > all.counts[BINARY_A] && all.counts[BINARY_OUT] > all.counts[BINARY_B];
    for (int operand = BINARY_A; operand <= BINARY_B; operand++) {
        fill_operand(&f, job->dense[operand], all.counts[operand], crossed ? 4 : 0, in_both ? 7 : 0);
    }
    if (!is_empty) {
        relate(&f, &all, job->dense);
    }
    if (job->kind == KB_FILL_SPECIAL && !in_both) {
        plant(&f, job->dense[job->round], all.counts[job->round]);
    }
    return true;
}
