# $(call gemm_template,FILE,ISAS)
gemm_template = $(eval TEMPLATES += kernels/gemm/$(1)_tmpl.c)$(eval ISAS_kernels/gemm/$(1)_tmpl.c := $(2))
GEMM_ISAS := scalar avx2 avx512 neon sve

$(call gemm_template,pack,$(GEMM_ISAS) sse42 avx)
$(call gemm_template,steps/tiles_f32,$(GEMM_ISAS) sse42 avx)
$(call gemm_template,steps/tiles_bf16,$(GEMM_ISAS) avx512_bf16 neon_bf16)
$(call gemm_template,steps/tiles_int8,$(GEMM_ISAS) avx_vnni avx512_vnni neon_dot neon_i8mm)
$(call gemm_template,steps/tiles_int8_narrow,avx2 avx512)
$(call gemm_template,steps/tiles_int7,avx2 avx512)
$(call gemm_template,steps/tiles_int7_s16,avx2 avx512)
$(call gemm_template,steps/thin_f32,$(GEMM_ISAS) sse42 avx)
$(call gemm_template,steps/thin_bf16,$(GEMM_ISAS))
$(call gemm_template,steps/thin_int8,$(GEMM_ISAS))

# On AArch64, gcc's scheduler hoists loads before registers are allocated, and so spills a tile's sums.
# With -g, it also spends much of its time tracking the variables of unrolled loops.
ifeq ($(findstring clang,$(COMPILER_VERSION)),)
$(BUILD)/obj/kernels/gemm/steps/%.o: private KB_CFLAGS += -fno-var-tracking -fno-var-tracking-assignments
$(foreach isa,$(ISAS_aarch64),$(BUILD)/obj/kernels/gemm/%.$(isa).o): private KB_CFLAGS += -fno-schedule-insns
endif
