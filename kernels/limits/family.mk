# Not a family: the probes that measure the hardware's limits.
EXTRA_OBJECTS += $(BUILD)/obj/kernels/limits/peaks_$(ARCH).o

# A slow probe would be a false limit, even in a build for debugging. The vector registers are its assembly's.
$(BUILD)/obj/kernels/limits/streams.o: private override CFLAGS += -O2 -fno-sanitize=all $(ISA_FLAGS_scalar)

# One file has every ISA's loops, and clang 14 ignores some extensions in an .arch directive.
ARM_EXTENSIONS := $(sort $(foreach flag,$(foreach name,$(BUILT_ISAS),$(ISA_FLAGS_$(name))), \
	$(filter +%,$(subst +, +,$(flag)))))
$(BUILD)/obj/kernels/limits/peaks_aarch64.o: private override CFLAGS += -march=armv8.2-a$(subst $() ,,$(ARM_EXTENSIONS))
