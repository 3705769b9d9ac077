# The GPU plugins, each built where its toolkit is found. NVCC names a CUDA compiler that is not on the PATH.
plugins: $(BUILD)/plugins/opencl.so

GPU_HOST := $(filter-out %/variants.c,$(wildcard kernels/plugins/gpu/host/*.c))
GPU_VARIANTS = kernels/plugins/gpu/host/variants.c $(GPU_PLANNERS)
GPU_HEADERS = $(wildcard kernels/plugins/gpu/host/*.h kernels/plugins/opencl/*.h kernels/plugins/cuda/*.h) \
	$(GPU_KERNEL_HEADERS)
OPENCL_RUNTIME := $(wildcard kernels/plugins/opencl/*.c)
GPU_LINK = $(SHARED) -fvisibility=hidden -Wl,--no-undefined -o $@ $(filter %.c %.S %.o,$^)

FINDS_OPENCL = $(SHARED) -o /dev/null -include kernels/plugins/opencl/session.h -x c /dev/null -lOpenCL 2>/dev/null

$(BUILD)/plugins/opencl.so: $(GPU_HOST) $(GPU_VARIANTS) $(OPENCL_RUNTIME) $(GPU_OPENCL_PROGRAMS) $(GPU_HEADERS) \
		$(TOOLCHAIN)
	$(if $(and $(GPU_PLANNERS),$(shell $(FINDS_OPENCL) && echo found)),\
		$(call show,CC)$(GPU_LINK) -lOpenCL,\
		@rm -f $@; echo "The opencl plugin is left out: found no OpenCL headers and loader (install ocl-icd-opencl-dev)")
