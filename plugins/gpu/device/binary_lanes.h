/* Comparisons of all the lanes of 64 bits at once. They use only integer operations, so denormals are safe
 * and f64 needs no support. Each answer is in its lane's top bit; the other bits are junk. `floats` and
 * `equality` should be constants, so that the compiler can fuse the logic. */

INLINE uint64_t blend(uint64_t mask, uint64_t if_set, uint64_t if_clear) {
    return (mask & if_set) | (~mask & if_clear);
}

/* These three look only below the top bit, which stops each carry or borrow. */
INLINE uint64_t is_nan(const binary_lanes *lanes, uint64_t x) {
    return (x & lanes->lows) + lanes->nan_gap;
}

INLINE uint64_t has_magnitude(const binary_lanes *lanes, uint64_t x) {
    return (x & lanes->lows) + lanes->lows;
}

INLINE uint64_t has_less_magnitude(const binary_lanes *lanes, uint64_t x, uint64_t y) {
    return (y & lanes->lows) + lanes->lows - (x & lanes->lows);
}

/* These two leave NaN to the caller. */
INLINE uint64_t is_unequal(const binary_lanes *lanes, uint64_t x, uint64_t y, bool floats) {
    const uint64_t other_bits = has_magnitude(lanes, x ^ y) | (x ^ y);
    return floats ? other_bits & has_magnitude(lanes, x | y) : other_bits;
}

INLINE uint64_t is_less(const binary_lanes *lanes, uint64_t x, uint64_t y, bool floats) {
    const uint64_t smaller = has_less_magnitude(lanes, x, y);
    if (floats) {
        const uint64_t if_negative = blend(y, has_less_magnitude(lanes, y, x), has_magnitude(lanes, x | y));
        return blend(x, if_negative, ~y & smaller);
    }
    return blend(x ^ y, y ^ lanes->signs, smaller);
}

/* Here the other bits are 0. */
INLINE uint64_t compare_lanes(const binary_lanes *lanes, uint64_t x, uint64_t y, bool floats, bool equality) {
    const uint64_t holds =
        equality ? ~is_unequal(lanes, x, y, floats) : is_less(lanes, x, y, floats) ^ lanes->not_less;
    return (floats ? holds & ~(is_nan(lanes, x) | is_nan(lanes, y)) : holds) & lanes->tops;
}

/* Whole lanes of x or y. */
INLINE uint64_t choose_lanes(const binary_lanes *lanes, uint64_t x, uint64_t y, bool floats) {
    const uint64_t holds = is_less(lanes, x, y, floats) ^ lanes->not_less;
    const uint64_t takes_y = (floats ? (holds | is_nan(lanes, y)) & ~is_nan(lanes, x) : holds) & lanes->tops;
    return blend(takes_y | (takes_y - (takes_y >> lanes->top_bit)), y, x);
}

INLINE ulong2 compare_halves(const binary_lanes *lanes, ulong2 a, ulong2 b, bool floats, bool equality) {
    return make_ulong2(compare_lanes(lanes, a.x, b.x, floats, equality),
                       compare_lanes(lanes, a.y, b.y, floats, equality));
}

INLINE ulong2 choose_halves(const binary_lanes *lanes, ulong2 a, ulong2 b, bool floats) {
    return make_ulong2(choose_lanes(lanes, a.x, b.x, floats), choose_lanes(lanes, a.y, b.y, floats));
}

INLINE ulong2 compare_chunks(const binary_lanes *lanes, ulong2 a, ulong2 b) {
    if (lanes->equality) {
        return lanes->floats ? compare_halves(lanes, a, b, true, true)
                             : compare_halves(lanes, a, b, false, true);
    }
    return lanes->floats ? compare_halves(lanes, a, b, true, false)
                         : compare_halves(lanes, a, b, false, false);
}

INLINE ulong2 choose_chunks(const binary_lanes *lanes, ulong2 a, ulong2 b) {
    return lanes->floats ? choose_halves(lanes, a, b, true) : choose_halves(lanes, a, b, false);
}
