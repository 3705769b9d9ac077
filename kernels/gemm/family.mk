GEMM_TEMPLATES := $(addprefix kernels/gemm/,tiles_tmpl.c dots_tmpl.c streams_tmpl.c pack_tmpl.c)
TEMPLATES += $(GEMM_TEMPLATES)
$(foreach file,$(GEMM_TEMPLATES),$(eval ISAS_$(file) := scalar sse42 avx avx2 avx512 neon sve))

# On AArch64, gcc's scheduler hoists loads before registers are allocated, and so spills a tile's sums.
ifeq ($(findstring clang,$(COMPILER_VERSION)),)
$(BUILD)/obj/kernels/gemm/%.neon.o $(BUILD)/obj/kernels/gemm/%.sve.o: private KB_CFLAGS += -fno-schedule-insns
endif
