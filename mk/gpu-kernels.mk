# The device kernels and their planners. A GPU plugin is built from:
#   GPU_PLANNERS           C sources, for both plugins
#   GPU_OPENCL_PROGRAMS    C sources that define kb_gpu_opencl_program
#   GPU_CUDA_FUNCTIONS     a position-independent object that defines kb_gpu_cuda_function; it needs $(NVCC)
#   GPU_KERNEL_HEADERS     what those sources include
NVCC ?= nvcc

GPU_PLANNERS := $(wildcard kernels/plugins/gpu/plan_*.c)
GPU_OPENCL_PROGRAMS := $(wildcard kernels/plugins/gpu/programs.c)
GPU_CUDA_FUNCTIONS := $(BUILD)/obj/kernels/plugins/gpu/functions.o
GPU_KERNEL_HEADERS := kernels/kbench.h $(wildcard kernels/plugins/gpu/*.h kernels/plugins/gpu/device/*.h)
