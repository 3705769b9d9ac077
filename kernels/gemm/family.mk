GEMM_TEMPLATES := $(addprefix kernels/gemm/,tiles_tmpl.c dots_tmpl.c streams_tmpl.c pack_tmpl.c)
TEMPLATES += $(GEMM_TEMPLATES)
$(foreach file,$(GEMM_TEMPLATES),$(eval ISAS_$(file) := scalar sse42 avx avx2 avx512 neon sve))
