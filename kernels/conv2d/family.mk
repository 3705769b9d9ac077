DEPTHWISE_TEMPLATES := $(wildcard kernels/conv2d/depthwise*_tmpl.c)
TEMPLATES += $(DEPTHWISE_TEMPLATES)
$(foreach file,$(DEPTHWISE_TEMPLATES),$(eval ISAS_$(file) := scalar sse42 avx avx2 avx512 neon sve))
# gcc otherwise keeps a counter for each address in the depthwise tile, and they spill.
ifeq ($(findstring clang,$(COMPILER_VERSION)),)
$(BUILD)/obj/kernels/conv2d/depthwise_tmpl.avx2.o: private KB_CFLAGS += -fno-ivopts
endif

TEMPLATES += $(addprefix kernels/conv2d/,tiles_f32_tmpl.c tiles_int8_tmpl.c tiles_narrow_tmpl.c)
ISAS_kernels/conv2d/tiles_narrow_tmpl.c := sse42 avx avx2 avx512 neon sve
ISAS_kernels/conv2d/tiles_f32_tmpl.c := scalar sse42 avx avx2 avx512 neon sve
ISAS_kernels/conv2d/tiles_int8_tmpl.c := scalar avx2 avx_vnni avx512 avx512_vnni neon neon_dot neon_i8mm sve

# On AArch64, gcc's scheduler hoists loads before registers are allocated, and so spills a tile's sums.
ifeq ($(findstring clang,$(COMPILER_VERSION)),)
$(foreach file,$(filter kernels/conv2d/tiles_%,$(TEMPLATES)),$(foreach isa,$(ISAS_aarch64),\
	$(BUILD)/obj/$(file:.c=).$(isa).o)): private KB_CFLAGS += -fno-schedule-insns
endif
