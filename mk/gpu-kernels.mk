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
GPU_KERNEL_HEADERS := kernels/kbench.h $(wildcard plugins/gpu/*.h plugins/gpu/device/*.h)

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
-include $(GPU_PLANNERS:%.c=$(BUILD)/obj/%.d)

# The linter reads the device code as OpenCL. nvcc's own warnings cover the CUDA side.
.PHONY: lint-device
lint-tidy: lint-device
lint-device:
	@clang-tidy --quiet --checks='clang-diagnostic-*' $(DEVICE)/all.h -- -x cl -cl-std=CL1.2 \
		-include $(DEVICE)/dialect_opencl.h -Wall -Wextra -Wshadow -Wno-unused-function -fno-caret-diagnostics
