/* The integer steps of AVX2, AVX-512 and their VNNI extensions. dot.h describes the names. */
#ifndef KB_SIMD_DOT_X86_H
#define KB_SIMD_DOT_X86_H

/* The intrinsic of that name at the ISA's width. */
#if KB_VF_REGISTERS == 32
#define KB_X86(name) _mm512_##name
typedef __m512i kb_dot_va, kb_dot_vb;
typedef __m256i kb_dot_half;
#else
#define KB_X86(name) _mm256_##name
typedef __m256i kb_dot_va, kb_dot_vb;
typedef __m128i kb_dot_half;
#endif

#if defined(KB_ISA_avx_vnni) || defined(KB_ISA_avx512_vnni) || defined(KB_DOT_INT7) || \
    defined(KB_DOT_INT7_S16)
#define KB_DOT_GROUP 4
#define KB_DOT_A_TYPE KB_U8
typedef uint8_t kb_dot_a;
#else
#define KB_DOT_GROUP 2
#define KB_DOT_A_TYPE KB_S16
typedef int16_t kb_dot_a;
#endif

#if KB_DOT_GROUP == 2 && defined(KB_DOT_INT8)
#define KB_DOT_B_TYPE KB_S16
typedef int16_t kb_dot_b;
#else
#define KB_DOT_B_TYPE KB_S8
typedef int8_t kb_dot_b;
#endif

KB_INLINE kb_dot_va kb_dot_load_a(const kb_dot_a *from) {
    return KB_X86(set1_epi32)(kb_dot_word(from));
}

KB_INLINE kb_dot_vb kb_dot_load_b(const kb_dot_b *from) {
    if (KB_DOT_GROUP * sizeof *from == sizeof(kb_dot_sum)) {
        return (kb_dot_vb)kb_vsum_load(from);
    }
    kb_dot_half bytes;
    memcpy(&bytes, from, sizeof bytes);
    return KB_X86(cvtepi8_epi16)(bytes);
}

KB_INLINE kb_vsum kb_dot_add_halves(kb_dot_va halves) {
    return (kb_vsum)KB_X86(madd_epi16)(halves, KB_X86(set1_epi16)(1));
}

/* The instruction that adds to the sum is assembly, or gcc would regroup the additions and spill. */
KB_INLINE kb_vsum kb_dot_step(kb_vsum sum, kb_dot_va a, kb_dot_vb b) {
#if defined(KB_ISA_avx_vnni)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#elif defined(KB_ISA_avx512_vnni)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(KB_DOT_INT7_S16)
    __asm__("vpaddw %1, %0, %0" : "+v"(sum) : "v"(KB_X86(maddubs_epi16)(a, b)));
#elif defined(KB_DOT_INT7)
    __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(kb_dot_add_halves(KB_X86(maddubs_epi16)(a, b))));
#else
    __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(KB_X86(madd_epi16)(a, b)));
#endif
    return sum;
}

#ifdef KB_DOT_INT7_S16
/* Each lane has held two 16-bit sums of the same column. */
KB_INLINE kb_vsum kb_dot_settle(kb_vsum sum) {
    return kb_dot_add_halves((kb_dot_va)sum);
}
#endif

#endif
