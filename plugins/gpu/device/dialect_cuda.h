/* What CUDA spells its own way. dialect_opencl.h has the same names. */
#include <cuda_fp16.h>
#include <stdint.h>

#define KERNEL static __global__ void
/* Room for 512 threads on a multiprocessor leaves each 128 registers. */
#define KERNEL_OF_SIZE(threads) static __global__ __launch_bounds__(threads, 512 / (threads)) void
#define INLINE static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define LOCAL_VARIABLE __shared__
#define RESTRICT __restrict__

#define thread_index() threadIdx.x
#define group_index() blockIdx.x
#define group_size() blockDim.x
#define group_barrier() __syncthreads()

#define float_of_bits __uint_as_float
#define bits_of_float __float_as_uint
#define high_product_32 __umulhi
#define high_product_64 __umul64hi
#define nearest_int_saturated __float2int_rn
#define float_of_half(bits) __half2float(__ushort_as_half(bits))
#define half_of_float(value) __half_as_ushort(__float2half_rn(value))
#define add_byte_products(a, b, sum) ((uint32_t)__dp4a((int)(a), (int)(b), (int)(sum)))
