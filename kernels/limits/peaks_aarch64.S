/* The loops of peaks.h. They work on zeros, which draw the least power and so allow the highest clock. */

/* 21 chains, in the vector registers that a function needn't save. v29 is scratch, and v30 and v31 are read. */
#define CHAINS 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28

/* An instruction on register `i` of the file `r`. A macro would use up the \() in any .irp of its own. */
.macro on_register instruction, r, i, lanes, operands:vararg
    \instruction \r\i\().\lanes, \operands
.endm

/* Starts a function, which keeps the operations of one round in x1. `count` is an instruction that counts lanes. */
.macro begin name, operations, count=
    .globl kb_peak_\name
    .type kb_peak_\name, %function
    .p2align 6
kb_peak_\name:
    mov x1, #(\operations)
    .ifnb \count
    \count x2
    mul x1, x1, x2
    .endif
    .irp i, CHAINS, 29, 30, 31
    on_register movi, v, \i, 16b, 0
    .endr
    .p2align 6
1:
.endm

.macro finish name
    subs x0, x0, #1
    b.ne 1b
    mov x0, x1
    ret
    .size kb_peak_\name, . - kb_peak_\name
.endm

/* One instruction on each chain, twice. With `count`, its `operations` are for each of that many lanes. */
.macro chains name, operations, instruction, r, sum, operand, count=
    begin \name, 42*\operations, \count
    .rept 2
    .irp i, CHAINS
    on_register \instruction, \r, \i, \sum, \r\()30.\operand, \r\()31.\operand
    .endr
    .endr
    finish \name
.endm

.macro scalar_chains name, r
    begin \name, 42*2
    .rept 2
    .irp i, CHAINS
    fmadd \r\i, \r\()30, \r\()31, \r\i
    .endr
    .endr
    finish \name
.endm

    .text
    scalar_chains scalar_f32, s
    scalar_chains scalar_f64, d

    begin scalar_int8, 48*2
    .rept 4
    .irp i, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
    madd w\i, w1, w1, w\i
    .endr
    .endr
    finish scalar_int8

    begin scalar_bits, 48
    .rept 4
    .irp i, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
    eor x\i, x\i, x1
    .endr
    .endr
    finish scalar_bits

#ifdef KB_HAVE_neon
    chains neon_f32, 8, fmla, v, 4s, 4s
    chains neon_f64, 4, fmla, v, 2d, 2d
    chains neon_widening, 8, smlal, v, 4s, 4h
    chains neon_int7, 16, smlal, v, 8h, 8b
    chains neon_bits, 16, eor, v, 16b, 16b

    begin neon_int8, 21*16
    .irp i, CHAINS
    smull v29.8h, v30.8b, v31.8b
    sadalp v\i\().4s, v30.8h
    .endr
    finish neon_int8
#endif

#ifdef KB_HAVE_neon_dot
    chains neon_dot, 32, sdot, v, 4s, 16b
#endif

#ifdef KB_HAVE_neon_i8mm
    chains neon_i8mm, 64, smmla, v, 4s, 16b
#endif

#ifdef KB_HAVE_neon_bf16
    chains neon_bfdot, 16, bfdot, v, 4s, 8h
    chains neon_bfmmla, 32, bfmmla, v, 4s, 8h
#endif

#ifdef KB_HAVE_sve
.macro sve_chains name, type, count
    begin \name, 21*2, \count
    ptrue p0.b
    .irp i, CHAINS
    on_register fmla, z, \i, \type, p0/m, z30.\type, z31.\type
    .endr
    finish \name
.endm

    sve_chains sve_f32, s, cntw
    sve_chains sve_f64, d, cntd
    chains sve_int8, 2, sdot, z, s, b, cntb
    chains sve_bits, 1, eor, z, d, d, cntb
#endif

#if defined(KB_HAVE_sve) && defined(KB_HAVE_neon_i8mm) && defined(KB_HAVE_neon_bf16)
    chains sve_i8mm, 4, smmla, z, s, b, cntb
    chains sve_bf16, 2, bfmmla, z, s, h, cntb
#endif

    .section .note.GNU-stack, "", %progbits
