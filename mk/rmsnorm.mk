# The example of a plugin that brings a family.
plugins: $(BUILD)/plugins/rmsnorm.so

$(BUILD)/plugins/rmsnorm.so: kernels/plugins/rmsnorm/rmsnorm.c kernels/kbench.h $(wildcard kernels/kbench/*.h) $(TOOLCHAIN)
	$(call show,CC)$(SHARED) -o $@ $< -lm
