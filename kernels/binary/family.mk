TEMPLATES += kernels/binary/scalar_tmpl.c kernels/binary/vector_tmpl.c
ISAS_kernels/binary/scalar_tmpl.c := scalar
ISAS_kernels/binary/vector_tmpl.c := sse42 avx avx2 avx512 neon sve

# Tracking variables through so much inlining takes gcc longer than compiling it. Line numbers remain.
ifeq ($(findstring clang,$(COMPILER_VERSION)),)
$(BUILD)/obj/kernels/binary/vector_tmpl.%.o: private KB_CFLAGS += -fno-var-tracking -gno-statement-frontiers
endif
