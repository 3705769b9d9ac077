/* Kernels that take what they declare, and ones that take a little more. */
#include "faults.h"

static int need_alignment(const kb_gemm *p, uintptr_t bytes) {
    return ((uintptr_t)p->a | (uintptr_t)p->b | (uintptr_t)p->c) % bytes ? KB_FAILED : multiply(p);
}

static int read_past_ends(const kb_gemm *p, int bytes) {
    const matrix lasts[] = {a_of(p, p->batch - 1), b_of(p, p->batch - 1), c_of(p, p->batch - 1)};
    for (int i = 0; i < 3 * bytes; i++) {
        touch((const char *)(last_of(lasts[i / bytes]) + 1) + i % bytes);
    }
    return multiply(p);
}

KERNEL(needs_32) {
    return need_alignment(problem, 32);
}

KERNEL(needs_64) {
    return need_alignment(problem, 64);
}

KERNEL(needs_4096) {
    return need_alignment(problem, 4096);
}

KERNEL(reads_16) {
    return read_past_ends(problem, 16);
}

KERNEL(reads_17) {
    return read_past_ends(problem, 17);
}

KERNEL(reads_4096) {
    return read_past_ends(problem, 4096);
}

KERNEL(needs_32_reads_16) {
    const kb_gemm *p = problem;
    touch((const char *)(last_of(a_of(p, p->batch - 1)) + 1) + 15);
    return need_alignment(p, 32);
}

KERNEL(reads_before) {
    const kb_gemm *p = problem;
    touch(p->a - 1);
    return multiply(p);
}

KERNEL(writes_after) {
    const kb_gemm *p = problem;
    last_of(c_of(p, p->batch - 1))[1] = 0;
    return multiply(p);
}

KERNEL(uses_what_it_reads) {
    const kb_gemm *p = problem;
    multiply(p);
    p->c[0] += 0 * last_of(a_of(p, p->batch - 1))[1];
    return KB_OK;
}

static const kb_variant variants[] = {
    {FAULT(needs_32, small), .alignment = 32},
    {FAULT(needs_64, small), .alignment = 32},
    {FAULT(needs_4096, small), .alignment = 4096},
    {FAULT(reads_16, small), .overread = 16},
    {FAULT(reads_17, small), .overread = 16},
    {FAULT(reads_4096, small), .overread = 4096},
    {FAULT(needs_32_reads_16, small), .alignment = 32, .overread = 16},
    {NAMED("aligned_but_reads_16", reads_16, small), .alignment = 16},
    {FAULT(reads_before, small), .overread = 16},
    {FAULT(writes_after, small), .overread = 16},
    {FAULT(uses_what_it_reads, small), .overread = 16},
};
KB_PLUGIN(variants)
