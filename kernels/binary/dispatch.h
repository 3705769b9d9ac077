/* Turns a job's run-time choices into constants, so that each gets a loop of its own. A template includes
 * this after it has defined run_lines(type, op, held, job). */
#ifndef KB_BINARY_DISPATCH_H
#define KB_BINARY_DISPATCH_H

#define RUN_IF_ASKED(lines, type, code)                                                                    \
    if (job->op == (code) && kb_binary_has_loop(type, code, true)) {                                       \
        const bool paired = job->form == KB_BINARY_PAIRS;                                                  \
        paired &&kb_binary_has_loop(type, code, false) ? lines(code, false, job) : lines(code, true, job); \
    }

/* The type is fixed in a function of its own. gcc then drops the other types' code before it makes a copy
 * for each operator, and takes a fraction of the time. */
#define LOOP(name, type)                                                                \
    KB_INLINE void name##_lines(kb_binary_op op, bool held, const kb_binary_job *job) { \
        run_lines(type, op, held, job);                                                 \
    }                                                                                   \
    static void name(const kb_binary_job *job) {                                        \
        RUN_IF_ASKED(name##_lines, type, KB_OP_EQ)                                      \
        RUN_IF_ASKED(name##_lines, type, KB_OP_LT)                                      \
        RUN_IF_ASKED(name##_lines, type, KB_OP_LE)                                      \
        RUN_IF_ASKED(name##_lines, type, KB_OP_GT)                                      \
        RUN_IF_ASKED(name##_lines, type, KB_OP_GE)                                      \
        RUN_IF_ASKED(name##_lines, type, KB_OP_MAX)                                     \
        RUN_IF_ASKED(name##_lines, type, KB_OP_MIN)                                     \
        kb_simd_leave();                                                                \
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
LOOP(loop_bf16, KB_BF16)
LOOP(loop_f64, KB_F64)
LOOP(loop_c64, KB_C64)
LOOP(loop_c128, KB_C128)

/* As integers, f16 and bf16 differ only in their infinity, which is in the job. */
#ifdef VEC_HAS_F16
LOOP(loop_f16, KB_F16)
#else
#define loop_f16 loop_bf16
#endif

#define LOOPS                                                                                            \
    [KB_BOOL] = loop_u8, [KB_U8] = loop_u8, [KB_S8] = loop_s8, [KB_S16] = loop_s16, [KB_S32] = loop_s32, \
    [KB_S64] = loop_s64, [KB_F16] = loop_f16, [KB_BF16] = loop_bf16, [KB_F32] = loop_f32,                \
    [KB_F64] = loop_f64, [KB_C64] = loop_c64, [KB_C128] = loop_c128
#endif

#endif
