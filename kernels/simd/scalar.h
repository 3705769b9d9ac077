/* Vectors of one lane, in portable C. simd.h describes the names. */
#ifndef KB_SIMD_SCALAR_H
#define KB_SIMD_SCALAR_H

#define KB_SIMD_SCALAR
#define KB_SQUARE 1

KB_INLINE void kb_transpose_square(int side, const float *from, int64_t from_step, float *to,
                                   int64_t to_step) {
    (void)side;
    (void)from_step;
    (void)to_step;
    *to = *from;
}

typedef float kb_vf;
typedef bool kb_vm;
#define KB_VF_REGISTERS 16
#define KB_TILE_WIDTH 2
#define KB_L2_BYTES (256 << 10)

KB_INLINE int64_t kb_vf_lanes(void) {
    return 1;
}

KB_INLINE kb_vf kb_vf_set(float value) {
    return value;
}

KB_INLINE kb_vf kb_vf_load(const float *from) {
    return *from;
}

KB_INLINE void kb_vf_store(float *to, kb_vf v) {
    *to = v;
}

KB_INLINE kb_vf kb_vf_add(kb_vf a, kb_vf b) {
    return a + b;
}

KB_INLINE kb_vf kb_vf_mul(kb_vf a, kb_vf b) {
    return a * b;
}

KB_INLINE kb_vf kb_vf_fma(kb_vf a, kb_vf b, kb_vf c) {
    return a * b + c;
}

KB_INLINE kb_vf kb_vf_sub(kb_vf a, kb_vf b) {
    return a - b;
}

KB_INLINE kb_vf kb_vf_div(kb_vf a, kb_vf b) {
    return a / b;
}

KB_INLINE kb_vf kb_vf_min(kb_vf a, kb_vf b) {
    return a < b ? a : b;
}

KB_INLINE kb_vf kb_vf_max(kb_vf a, kb_vf b) {
    return a > b ? a : b;
}

KB_INLINE kb_vf kb_vf_abs(kb_vf v) {
    return __builtin_fabsf(v);
}

KB_INLINE kb_vm kb_vf_lt(kb_vf a, kb_vf b) {
    return a < b;
}

KB_INLINE kb_vm kb_vf_le(kb_vf a, kb_vf b) {
    return a <= b;
}

KB_INLINE kb_vm kb_vf_eq(kb_vf a, kb_vf b) {
    return a == b;
}

KB_INLINE kb_vf kb_vf_select(kb_vm mask, kb_vf yes, kb_vf no) {
    return mask ? yes : no;
}

KB_INLINE kb_vf kb_vf_load_first(const float *from, int64_t count) {
    (void)count;
    return *from;
}

KB_INLINE void kb_vf_store_first(float *to, kb_vf v, int64_t count) {
    (void)count;
    *to = v;
}

KB_INLINE float kb_vf_sum(kb_vf v) {
    return v;
}

KB_INLINE kb_vf kb_vf_keep(kb_vm mask, kb_vf v) {
    return mask ? v : 0;
}

KB_INLINE kb_vm kb_vm_first(int64_t count) {
    return count > 0;
}

KB_INLINE float kb_vf_largest(kb_vf v) {
    return v;
}

typedef union kb_lane {
    float value;
    uint32_t bits;
    int32_t whole;
} kb_lane;

KB_INLINE kb_vf kb_bits_add(kb_vf a, kb_vf b) {
    return (kb_lane){.bits = (kb_lane){a}.bits + (kb_lane){b}.bits}.value;
}

KB_INLINE kb_vf kb_bits_sub(kb_vf a, kb_vf b) {
    return (kb_lane){.bits = (kb_lane){a}.bits - (kb_lane){b}.bits}.value;
}

KB_INLINE kb_vf kb_bits_min(kb_vf a, kb_vf b) {
    return (kb_lane){a}.whole < (kb_lane){b}.whole ? a : b;
}

KB_INLINE kb_vm kb_bits_lt(kb_vf a, kb_vf b) {
    return (kb_lane){a}.whole < (kb_lane){b}.whole;
}

KB_INLINE kb_vf kb_bits_shift_left(kb_vf v, int places) {
    return (kb_lane){.bits = (kb_lane){v}.bits << places}.value;
}

KB_INLINE kb_vf kb_bits_shift_right(kb_vf v, int places) {
    return (kb_lane){.bits = (kb_lane){v}.bits >> places}.value;
}

KB_INLINE void kb_simd_leave(void) {
}

#ifdef KB_DOT_INTEGERS
typedef uint32_t kb_vsum;
#define KB_DOT_GROUP 1
#define KB_DOT_A_TYPE KB_S16
#define KB_DOT_B_TYPE KB_S8
typedef int16_t kb_dot_a;
typedef int8_t kb_dot_b;
typedef int32_t kb_dot_va, kb_dot_vb;

KB_INLINE kb_dot_va kb_dot_load_a(const kb_dot_a *from) {
    return *from;
}

KB_INLINE kb_dot_vb kb_dot_load_b(const kb_dot_b *from) {
    return *from;
}

KB_INLINE kb_vsum kb_dot_step(kb_vsum sum, kb_dot_va a, kb_dot_vb b) {
    return sum + (uint32_t)(a * b);
}
#endif

#endif
