/* Division by a number that the planner knows, since a GPU has no instruction for it. */

/* Leaves the quotient in *n, and returns the remainder. */
INLINE uint32_t divide(uint32_t *n, divisor by) {
    const uint32_t whole = *n;
    *n = (whole + high_product_32(whole, by.multiplier)) >> by.shift;
    return whole - *n * by.value;
}

INLINE uint64_t divide_long(uint64_t *n, long_divisor by) {
    const uint64_t whole = *n;
    *n = (whole + high_product_64(whole, by.multiplier)) >> (uint32_t)by.shift;
    return whole - *n * by.value;
}
