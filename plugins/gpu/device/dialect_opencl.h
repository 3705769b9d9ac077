/* What OpenCL C 1.2 spells its own way. dialect_cuda.h has the same names. */
typedef uchar uint8_t;
typedef ushort uint16_t;
typedef int int32_t;
typedef uint uint32_t;
typedef ulong uint64_t;

/* The language reserves this name for a 128-bit float. */
#define quad word_quad

#define KERNEL __kernel void
#define KERNEL_OF_SIZE(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_VARIABLE __local
#define RESTRICT restrict

#define thread_index() ((uint32_t)get_local_id(0))
#define group_index() ((uint32_t)get_group_id(0))
#define group_size() ((uint32_t)get_local_size(0))
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE)

#define make_uint2(x, y) ((uint2)(x, y))
#define make_uint4(x, y, z, w) ((uint4)(x, y, z, w))
#define make_ulong2(x, y) ((ulong2)(x, y))
#define float_of_bits as_float
#define bits_of_float as_uint
#define high_product_32 mul_hi
#define high_product_64 mul_hi
#define nearest_int_saturated convert_int_sat_rte

/* These two need no cl_khr_fp16. */
INLINE float float_of_half(uint16_t bits) {
    return vload_half(0, (const half *)&bits);
}

INLINE uint16_t half_of_float(float value) {
    uint16_t bits = 0;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}

/* sum + the products of four pairs of signed bytes. It wraps. */
INLINE uint32_t add_byte_products(uint32_t a, uint32_t b, uint32_t sum) {
    const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
    return sum + (uint32_t)(products.x + products.y + products.z + products.w);
}
