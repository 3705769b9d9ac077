TEMPLATES += kernels/post_ops/epilogue_tmpl.c
ISAS_kernels/post_ops/epilogue_tmpl.c := scalar sse42 avx avx2 avx512 neon sve
