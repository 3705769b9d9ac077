/* Every kernel: the macro that defines it, its name, and that macro's other arguments. */
#ifndef KB_GPU_LIST_H
#define KB_GPU_LIST_H

#define KB_GPU_KERNELS(X)                                   \
    X(BINARY_KERNEL, compare, false)                        \
    X(BINARY_KERNEL, minmax, true)                          \
    X(TILE_KERNEL, gemm_128, PRODUCT_GEMM, 128)             \
    X(TILE_KERNEL, gemm_64, PRODUCT_GEMM, 64)               \
    X(TILE_KERNEL, gemm_32, PRODUCT_GEMM, 32)               \
    X(TILE_KERNEL, conv_float_128, PRODUCT_CONV_FLOAT, 128) \
    X(TILE_KERNEL, conv_float_64, PRODUCT_CONV_FLOAT, 64)   \
    X(TILE_KERNEL, conv_float_32, PRODUCT_CONV_FLOAT, 32)   \
    X(TILE_KERNEL, conv_int8_128, PRODUCT_CONV_INT8, 128)   \
    X(TILE_KERNEL, conv_int8_64, PRODUCT_CONV_INT8, 64)     \
    X(TILE_KERNEL, conv_int8_32, PRODUCT_CONV_INT8, 32)     \
    X(UNTILED_KERNEL, conv_direct, convolve_directly)       \
    X(UNTILED_KERNEL, join_slices, add_slices)              \
    X(PEAK_KERNEL, peak_f32, multiply_floats)               \
    X(PEAK_KERNEL, peak_int8, multiply_bytes)               \
    X(EVICT_KERNEL, evict, 0x80000000U)

#endif
