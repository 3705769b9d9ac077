# The GPU plugins, each built where its toolkit is found, and their stand-ins for the tests.

# The device kernels and their planners. A GPU plugin is built from:
#   GPU_PLANNERS           C sources, for both plugins
#   GPU_OPENCL_PROGRAMS    C sources that define kb_gpu_opencl_program
#   GPU_CUDA_FUNCTIONS     a position-independent object that defines kb_gpu_cuda_function; it needs $(NVCC)
#   GPU_KERNEL_HEADERS     what those sources include
NVCC ?= nvcc
# Machine code for each of these, which also runs on later minor versions; and PTX of the last, for newer GPUs.
CUDA_ARCHS ?= 75 80 90

GPU_PLANNERS := $(wildcard plugins/gpu/plan_*.c)
GPU_OPENCL_PROGRAMS := plugins/gpu/programs.c $(BUILD)/gen/kb_gpu_device_code.c
GPU_CUDA_FUNCTIONS := $(BUILD)/obj/plugins/gpu/functions.o
GPU_KERNEL_HEADERS := kernels/kbench.h $(wildcard kernels/kbench/*.h plugins/gpu/*.h plugins/gpu/device/*.h)

DEVICE := plugins/gpu/device

$(BUILD)/gen/device_code.cl: $(wildcard $(DEVICE)/*.h)
	$(call show,GEN)for file in dialect_opencl.h $$(sed -n 's/^#include "\(.*\)"/\1/p' $(DEVICE)/all.h); do \
		echo "#line 1 \"$$file\"" && cat $(DEVICE)/$$file || exit; done >$@

$(eval $(call EMBED,kb_gpu_device_code,$(BUILD)/gen/device_code.cl))

# A kernel that spills registers or needs a stack is a warning, and with WERROR=1 an error.
CUDA_COMPILE = $(NVCC) -Xcompiler -fPIC,-fvisibility=hidden -Xptxas --warn-on-spills,--warn-on-local-memory-usage \
	$(if $(filter 1,$(WERROR)),-Werror all-warnings) \
	$(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	-gencode arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS)) $(NVCCFLAGS)

$(BUILD)/stamps/nvcc: FORCE
	$(call stamp,$(shell $(NVCC) --version 2>/dev/null | tail -n 1) $(CUDA_COMPILE))

# What ptxas says of each kernel's registers and memory goes to functions.log.
$(GPU_CUDA_FUNCTIONS): plugins/gpu/functions.cu plugins/gpu/kernels.h $(wildcard $(DEVICE)/*.h) \
		$(BUILD)/stamps/nvcc
	$(call show,NVCC)$(CUDA_COMPILE) -Xptxas -v -c -o $@ $< 2>$(@:.o=.log); status=$$?; \
		grep -v -e '^ptxas info' -e 'bytes stack frame' $(@:.o=.log) >&2; exit $$status

$(BUILD)/tests/test_gpu_plan: $(GPU_PLANNERS:%.c=$(BUILD)/obj/%.o)

plugins: $(addprefix $(BUILD)/plugins/,opencl.so cuda.so cublas.so)

GPU_HOST := $(filter-out %/variants.c,$(wildcard plugins/gpu/host/*.c)) $(GPU_KERNEL_HEADERS) \
	$(wildcard plugins/gpu/host/*.h) $(TOOLCHAIN)
GPU_VARIANTS := plugins/gpu/host/variants.c $(GPU_PLANNERS)
OPENCL_RUNTIME := $(wildcard plugins/opencl/*)
CUDA_SESSION := plugins/cuda/session.h
CUDA_RUNTIME := plugins/cuda/runtime.c $(CUDA_SESSION)
GPU_LINK = $(call show,CC)$(SHARED) -fvisibility=hidden -Wl,--no-undefined -o $@ $(filter %.c,$^)

# $(call left_out,WHY) is the recipe of a plugin that can't be built here.
left_out = @rm -f $@; echo "The $(basename $(@F)) plugin is left out: $(1)"
# $(call can_link,HEADER,FLAGS) is not empty if that header and those libraries are there.
can_link = $(shell $(SHARED) -o /dev/null -include $(1) -x c /dev/null $(2) 2>/dev/null && echo yes)

HAS_OPENCL = $(call can_link,CL/cl.h,-lOpenCL)

$(BUILD)/plugins/opencl.so: $(GPU_HOST) $(GPU_VARIANTS) $(OPENCL_RUNTIME) $(GPU_OPENCL_PROGRAMS)
	$(if $(HAS_OPENCL),$(GPU_LINK) -lOpenCL,\
		$(call left_out,found no OpenCL headers and loader (install ocl-icd-opencl-dev)))

# nvcc says where its toolkit is.
nvcc_setting = $(shell $(NVCC) --dryrun -x cu -c /dev/null 2>&1 | sed -n 's/^.. $(1)=//p' | tr -d '"')
CUDA_INCLUDES = $(patsubst -I%,-isystem %,$(call nvcc_setting,INCLUDES))
CUDA_FOLDERS = $(filter-out %/stubs,$(call nvcc_setting,LIBRARIES))
# What nvcc links for `-cudart static`, with which a library loads even where there is no driver.
CUDART = $(CUDA_INCLUDES) $(CUDA_FOLDERS) -lcudart_static -lrt -lpthread -ldl -Wl,--exclude-libs,ALL
CUBLAS = $(CUDART) $(CUDA_FOLDERS:-L%=-Xlinker -rpath=%) -lcublas

HAS_CUDA_HEADERS = $(call can_link,cublas_v2.h,-include $(CUDA_SESSION) $(CUDA_INCLUDES))
HAS_CUDART = $(and $(shell $(NVCC) --version 2>/dev/null),$(call can_link,$(CUDA_SESSION),$(CUDART)))
# Each nvcc takes only some releases of the host's compiler and C library, and only some GPUs.
NVCC_WORKS = $(shell $(CUDA_COMPILE) -x cu -c -o $(BUILD)/stamps/nvcc.o /dev/null >/dev/null 2>&1 && echo yes)
NO_NVCC := found no CUDA toolkit of release 11.5 or later (put nvcc on the PATH or set NVCC)
BAD_NVCC := $(NVCC) can't compile an empty file (try NVCCFLAGS='-ccbin g++-VERSION' or other CUDA_ARCHS)

# Without a working nvcc the kernels must not be made at all, so only a second make is told of them.
$(BUILD)/plugins/cuda.so: $(GPU_HOST) $(GPU_VARIANTS) $(CUDA_RUNTIME) $(wildcard plugins/gpu/*.cu) \
		$(BUILD)/stamps/nvcc $(if $(WITH_NVCC),$(GPU_CUDA_FUNCTIONS))
ifdef WITH_NVCC
	$(GPU_LINK) $(GPU_CUDA_FUNCTIONS) $(CUDART) -lstdc++
else
	$(if $(HAS_CUDART),$(if $(NVCC_WORKS),@$(MAKE) WITH_NVCC=1 $@,$(call left_out,$(BAD_NVCC))),\
		$(call left_out,$(NO_NVCC)))
endif

# It has the cuda plugin's kernels too, for the probes of the GPU's limits.
$(BUILD)/plugins/cublas.so: $(GPU_HOST) $(CUDA_RUNTIME) plugins/cuda/cublas.c $(BUILD)/plugins/cuda.so
	$(if $(and $(shell ls $(@D)/cuda.so 2>/dev/null),$(call can_link,cublas_v2.h,$(CUBLAS))),\
		$(GPU_LINK) $(GPU_CUDA_FUNCTIONS) $(CUBLAS) -lstdc++,$(call left_out,it needs the cuda plugin and cuBLAS))

# For the tests: a device that exists only on the host; the real runtimes with kernels that have planted bugs; and
# stand-ins for the drivers, whose calls can be made to fail.
DEVICE_TESTS := $(BUILD)/tests/devices
TEST_PREREQUISITES += $(addprefix $(DEVICE_TESTS)/,fake.so planted.so opencl_shim.so mock_cuda.so mock_cublas.so)

$(DEVICE_TESTS)/fake.so: tests/devices/fake.c $(wildcard kernels/kbench.h kernels/kbench/*.h) $(TOOLCHAIN)
	$(GPU_LINK) -lm

$(DEVICE_TESTS)/planted.so: tests/devices/planted.c tests/devices/planted.h $(GPU_HOST) $(OPENCL_RUNTIME)
	$(if $(HAS_OPENCL),$(GPU_LINK) -lOpenCL,@rm -f $@)

$(DEVICE_TESTS)/opencl_shim.so: tests/devices/opencl_shim.c tests/devices/injection.h $(TOOLCHAIN)
	$(if $(HAS_OPENCL),$(call show,CC)$(SHARED) -o $@ $< -ldl,@rm -f $@)

$(DEVICE_TESTS)/mock_cuda.so: tests/devices/planted.c
$(DEVICE_TESTS)/mock_cublas.so: plugins/cuda/cublas.c tests/devices/mock_cublas.c
$(DEVICE_TESTS)/mock_cuda.so $(DEVICE_TESTS)/mock_cublas.so: tests/devices/mock_cuda.c $(GPU_HOST) $(CUDA_RUNTIME) \
		$(wildcard tests/devices/*.h) $(BUILD)/stamps/nvcc
	$(if $(HAS_CUDA_HEADERS),$(GPU_LINK) $(CUDA_INCLUDES),@rm -f $@)
