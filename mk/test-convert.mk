# The test of simd/convert.h: one program for each ISA that has conversions of its own.
CONVERT_TESTS := $(addprefix $(BUILD)/tests/convert.,$(filter scalar sse42 avx2 avx512 neon sve,$(BUILT_ISAS)))
TEST_PREREQUISITES += $(CONVERT_TESTS)

$(CONVERT_TESTS): $(BUILD)/tests/convert.%: $(BUILD)/obj/tests/simd/convert_tmpl.%.o \
		$(BUILD)/obj/kernels/dtype.o
	$(call show,LINK)$(LINK) -o $@ $^ -lm

-include $(wildcard $(BUILD)/obj/tests/simd/convert_tmpl.*.d)
