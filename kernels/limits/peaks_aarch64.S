/* The loops of peaks.h. They work on zeros, which draw the least power and so allow the highest clock.
 * Each starts with its name, the ISA that it needs, and its kind of arithmetic. */
#include "isa_table.h"

/* The next row of kb_peak_loops. */
.macro row name, isa, kind
    .pushsection .rodata
2:  .asciz "\isa"
3:  .asciz "\kind"
    .section .data.rel.ro, "aw"
    .quad 2b, 3b, kb_peak_\name
    .popsection
.endm

    .section .data.rel.ro, "aw"
    .globl kb_peak_loops
    .type kb_peak_loops, %object
    .p2align 3
kb_peak_loops:

/* 21 chains, in the vector registers that a function needn't save. v29 is scratch, and v30 and v31 are read. */
#define CHAINS 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28

/* An instruction on register `i` of the file `r`. A macro would use up the \() in any .irp of its own. */
.macro on_register instruction, r, i, lanes, operands:vararg
    \instruction \r\i\().\lanes, \operands
.endm

/* Starts a function, which keeps the operations of one round in x1. `count` is an instruction that counts lanes. */
.macro begin name, isa, kind, operations, count=
    row \name, \isa, \kind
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
.macro chains name, isa, kind, operations, instruction, r, sum, operand, count=
    begin \name, \isa, \kind, 42*\operations, \count
    .rept 2
    .irp i, CHAINS
    on_register \instruction, \r, \i, \sum, \r\()30.\operand, \r\()31.\operand
    .endr
    .endr
    finish \name
.endm

.macro scalar_chains name, isa, kind, r
    begin \name, \isa, \kind, 42*2
    .rept 2
    .irp i, CHAINS
    fmadd \r\i, \r\()30, \r\()31, \r\i
    .endr
    .endr
    finish \name
.endm

    .text
    scalar_chains scalar_f32, scalar, f32, s
    scalar_chains scalar_f64, scalar, f64, d

    begin scalar_int8, scalar, int8, 48*2
    .rept 4
    .irp i, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
    madd w\i, w1, w1, w\i
    .endr
    .endr
    finish scalar_int8

    begin scalar_bits, scalar, compare64, 48
    .rept 4
    .irp i, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
    eor x\i, x\i, x1
    .endr
    .endr
    finish scalar_bits

#ifdef KB_HAVE_neon
    chains neon_f32, neon, f32, 8, fmla, v, 4s, 4s
    chains neon_f64, neon, f64, 4, fmla, v, 2d, 2d
    chains neon_widening, neon, int8, 8, smlal, v, 4s, 4h
    chains neon_int7, neon, int7, 16, smlal, v, 8h, 8b
    chains neon_bits, neon, compare8, 16, eor, v, 16b, 16b

    begin neon_int8, neon, int8, 21*16
    .irp i, CHAINS
    smull v29.8h, v30.8b, v31.8b
    sadalp v\i\().4s, v30.8h
    .endr
    finish neon_int8
#endif

#ifdef KB_HAVE_neon_dot
    chains neon_dot, neon_dot, int8, 32, sdot, v, 4s, 16b
#endif

#ifdef KB_HAVE_neon_i8mm
    chains neon_i8mm, neon_i8mm, int8, 64, smmla, v, 4s, 16b
#endif

#ifdef KB_HAVE_neon_bf16
    chains neon_bfdot, neon_bf16, bf16, 16, bfdot, v, 4s, 8h
    chains neon_bfmmla, neon_bf16, bf16, 32, bfmmla, v, 4s, 8h
#endif

#ifdef KB_HAVE_sve
.macro sve_chains name, isa, kind, type, count
    begin \name, \isa, \kind, 21*2, \count
    ptrue p0.b
    .irp i, CHAINS
    on_register fmla, z, \i, \type, p0/m, z30.\type, z31.\type
    .endr
    finish \name
.endm

    sve_chains sve_f32, sve, f32, s, cntw
    sve_chains sve_f64, sve, f64, d, cntd
    chains sve_int8, sve, int8, 2, sdot, z, s, b, cntb
    chains sve_bits, sve, compare8, 1, eor, z, d, d, cntb
#endif

#if defined(KB_HAVE_sve) && defined(KB_HAVE_neon_i8mm) && defined(KB_HAVE_neon_bf16)
    chains sve_i8mm, sve_i8mm, int8, 4, smmla, z, s, b, cntb
    chains sve_bf16, sve_bf16, bf16, 2, bfmmla, z, s, h, cntb
#endif

    .section .data.rel.ro, "aw"
    .quad 0, 0, 0
    .size kb_peak_loops, . - kb_peak_loops

    .section .note.GNU-stack, "", %progbits
