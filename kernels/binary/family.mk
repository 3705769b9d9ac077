TEMPLATES += kernels/binary/scalar_tmpl.c kernels/binary/vector_tmpl.c
ISAS_kernels/binary/scalar_tmpl.c := scalar
ISAS_kernels/binary/vector_tmpl.c := sse42 avx avx2 avx512 neon sve
