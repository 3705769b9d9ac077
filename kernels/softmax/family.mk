TEMPLATES += kernels/softmax/passes_tmpl.c
ISAS_kernels/softmax/passes_tmpl.c := scalar sse42 avx avx2 avx512 neon sve
