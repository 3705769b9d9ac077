# Not a family: the probes that measure the hardware's limits.
EXTRA_OBJECTS += $(BUILD)/obj/kernels/limits/peaks_$(ARCH).o

# A slow probe would be a false limit, even in a build for debugging. The vector registers are its assembly's.
$(BUILD)/obj/kernels/limits/streams.o: private override CFLAGS += -O2 -fno-sanitize=all $(ISA_FLAGS_scalar)

# One file has every ISA's loops, and clang 14 ignores some extensions in an .arch directive.
arm_extension = $(if $(filter $(1),$(BUILT_ISAS)),+$(2))
$(BUILD)/obj/kernels/limits/peaks_aarch64.o: private override CFLAGS += -march=armv8.2-a$(call \
	arm_extension,neon_dot,dotprod)$(call arm_extension,neon_i8mm,i8mm)$(call \
	arm_extension,neon_bf16,bf16)$(call arm_extension,sve,sve)
