# Not a family: the probes that measure the hardware's limits.
EXTRA_OBJECTS += $(BUILD)/obj/kernels/limits/peaks_$(ARCH).o

# A slow probe would be a false limit, even in a build for debugging.
$(BUILD)/obj/kernels/limits/streams.o: private override CFLAGS += -O2 -fno-sanitize=all
