/* Turns a job's run-time choices into constants, so that each gets a loop of its own. A template includes
 * this after it has defined run_lines(type, op, held, job). */
#ifndef KB_BINARY_DISPATCH_H
#define KB_BINARY_DISPATCH_H

KB_INLINE void run_op(kb_dtype type, kb_binary_op op, const kb_binary_job *job) {
    if (kb_binary_has_loop(type, op, false) && job->form == KB_BINARY_PAIRS) {
        run_lines(type, op, false, job);
    } else if (kb_binary_has_loop(type, op, true)) {
        run_lines(type, op, true, job);
    }
}

KB_INLINE void run_type(kb_dtype type, const kb_binary_job *job) {
    switch (job->op) {
    case KB_OP_LT:
        run_op(type, KB_OP_LT, job);
        break;
    case KB_OP_LE:
        run_op(type, KB_OP_LE, job);
        break;
    case KB_OP_GT:
        run_op(type, KB_OP_GT, job);
        break;
    case KB_OP_GE:
        run_op(type, KB_OP_GE, job);
        break;
    case KB_OP_MAX:
        run_op(type, KB_OP_MAX, job);
        break;
    case KB_OP_MIN:
        run_op(type, KB_OP_MIN, job);
        break;
    default:
        run_op(type, KB_OP_EQ, job);
    }
    kb_simd_leave();
}

#define LOOP(name, type)                         \
    static void name(const kb_binary_job *job) { \
        run_type(type, job);                     \
    }

LOOP(loop_f32, KB_F32)

#ifdef ONLY_F32
#define LOOPS [KB_F32] = loop_f32
#else
LOOP(loop_u8, KB_U8)
LOOP(loop_s8, KB_S8)
LOOP(loop_s16, KB_S16)
LOOP(loop_s32, KB_S32)
LOOP(loop_s64, KB_S64)
LOOP(loop_f16, KB_F16)
LOOP(loop_bf16, KB_BF16)
LOOP(loop_f64, KB_F64)
LOOP(loop_c64, KB_C64)
LOOP(loop_c128, KB_C128)

#define LOOPS                                                                                            \
    [KB_BOOL] = loop_u8, [KB_U8] = loop_u8, [KB_S8] = loop_s8, [KB_S16] = loop_s16, [KB_S32] = loop_s32, \
    [KB_S64] = loop_s64, [KB_F16] = loop_f16, [KB_BF16] = loop_bf16, [KB_F32] = loop_f32,                \
    [KB_F64] = loop_f64, [KB_C64] = loop_c64, [KB_C128] = loop_c128
#endif

#endif
