TEMPLATES += kernels/embedding_bag/sums_tmpl.c
ISAS_kernels/embedding_bag/sums_tmpl.c := scalar sse42 avx avx2 avx512 neon sve
