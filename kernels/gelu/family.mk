TEMPLATES += kernels/gelu/span_tmpl.c
ISAS_kernels/gelu/span_tmpl.c := scalar sse42 avx avx2 avx512 neon sve
