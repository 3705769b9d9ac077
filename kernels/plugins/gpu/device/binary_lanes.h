/* Comparisons of all the lanes of 64 bits at once. They use only integer operations, so denormals are safe
 * and f64 needs no support. Each answer is in its lane's top bit; the other bits are junk. */

INLINE uint64_t blend(uint64_t mask, uint64_t if_set, uint64_t if_clear) {
    return (mask & if_set) | (~mask & if_clear);
}

INLINE uint64_t is_nan(const binary_lanes *lanes, uint64_t x) {
    return (x & ~lanes->tops) + lanes->nan_gap;
}

/* These two look only below the top bit, which stops each carry or borrow. */
INLINE uint64_t has_magnitude(const binary_lanes *lanes, uint64_t x) {
    return (x & ~lanes->tops) + ~lanes->tops;
}

INLINE uint64_t has_less_magnitude(const binary_lanes *lanes, uint64_t x, uint64_t y) {
    return ~((x | lanes->tops) - (y & ~lanes->tops));
}

/* These two leave NaN to the caller. */
INLINE uint64_t is_equal(const binary_lanes *lanes, uint64_t x, uint64_t y) {
    const uint64_t same_bits = ~(has_magnitude(lanes, x ^ y) | (x ^ y));
    return lanes->floats ? same_bits | ~has_magnitude(lanes, x | y) : same_bits;
}

INLINE uint64_t is_less(const binary_lanes *lanes, uint64_t x, uint64_t y) {
    const uint64_t smaller = has_less_magnitude(lanes, x, y);
    if (lanes->floats) {
        const uint64_t if_negative = blend(y, has_less_magnitude(lanes, y, x), has_magnitude(lanes, x | y));
        return blend(x, if_negative, ~y & smaller);
    }
    return blend(x ^ y, y ^ lanes->signs, smaller);
}

/* Here the other bits are 0. */
INLINE uint64_t compare_lanes(const binary_arguments *args, uint64_t x, uint64_t y) {
    const binary_lanes *lanes = &args->lanes;
    uint64_t holds = 0;
    if (args->equality) {
        holds = is_equal(lanes, x, y);
    } else {
        holds = is_less(lanes, x, y) ^ (args->or_equal ? lanes->tops : 0);
    }
    if (lanes->floats) {
        holds &= ~(is_nan(lanes, x) | is_nan(lanes, y));
    }
    return holds & lanes->tops;
}

/* Whole lanes of x or y. */
INLINE uint64_t choose_lanes(const binary_arguments *args, uint64_t x, uint64_t y) {
    const binary_lanes *lanes = &args->lanes;
    uint64_t takes_y = is_less(lanes, x, y) ^ (args->lesser ? lanes->tops : 0);
    if (lanes->floats) {
        takes_y = (takes_y | is_nan(lanes, y)) & ~is_nan(lanes, x);
    }
    takes_y &= lanes->tops;
    return blend(takes_y | (takes_y - (takes_y >> lanes->top_bit)), y, x);
}
