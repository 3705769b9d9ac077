# $(call gemm_step,STEP,ARITHMETIC)
gemm_step = $(foreach part,tiles pack,$(call template,kernels/gemm/$(part)_tmpl.c,$(2),$(1)))
$(foreach step,f32 bf16 int8,$(call gemm_step,$(step),$(step)))
$(foreach step,int8_narrow int7 int7_s16,$(call gemm_step,$(step),int7))
# f16 has bf16's packers.
$(foreach part,tiles thin,$(call template,kernels/gemm/$(part)_tmpl.c,f32+bf16,f16))
$(foreach step,f32 bf16 int8,$(call template,kernels/gemm/thin_tmpl.c,f32+$(step),$(step)))
ISAS_kernels/gemm/thin_tmpl.c += int8.avx512_vnni
$(call template,kernels/gemm/direct_tmpl.c,f32,f32)
$(call template,kernels/gemm/variant_tmpl.c,f32 bf16 int8)
$(foreach part,gemm plan blocks pack tiles epilogue,$(call template,kernels/gemm/amx_$(part)_tmpl.c,amx))

# On AArch64, gcc's scheduler hoists loads before registers are allocated, and so spills a tile's sums.
ifeq ($(ARCH),aarch64)
$(foreach name,$(filter-out scalar,$(BUILT_ISAS)),$(BUILD)/obj/kernels/gemm/%.$(name).o): \
	private KB_CFLAGS += $(call gcc_only,-fno-schedule-insns)
endif

# Where a tile's loops nest, gcc gives each integer sum a register for both, and so spills them. avx512_vnni escapes
# that, and is slower with this flag.
$(foreach name,avx2 avx_vnni avx512,$(BUILD)/obj/kernels/gemm/tiles_tmpl.int%.$(name).o): \
	private KB_CFLAGS += $(call gcc_only,-fno-tree-coalesce-vars)
