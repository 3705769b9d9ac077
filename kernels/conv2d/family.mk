DEPTHWISE_TEMPLATES := $(wildcard kernels/conv2d/depthwise*_tmpl.c)
TEMPLATES += $(DEPTHWISE_TEMPLATES)
$(foreach file,$(DEPTHWISE_TEMPLATES),$(eval ISAS_$(file) := scalar sse42 avx avx2 avx512 neon sve))
