# The one table from ISA to compiler flags. Everything outside a template is baseline code.
# src/machine/features.c says what each ISA needs of the CPU, which must cover all that these flags allow.
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
COMPILER_VERSION := $(shell $(CC) --version 2>/dev/null | head -n 1)

ISAS_x86_64 := sse42 avx avx2 avx_vnni avx512 avx512_vnni avx512_bf16
ISAS_aarch64 := neon neon_dot neon_i8mm neon_bf16 sve

ISA_FLAGS_scalar := -fno-tree-vectorize -fno-tree-slp-vectorize
ISA_FLAGS_sse42 := -msse4.2
ISA_FLAGS_avx := -mavx
ISA_FLAGS_avx2 := -mavx2 -mfma -mf16c
ISA_FLAGS_avx_vnni := $(ISA_FLAGS_avx2) -mavxvnni
ISA_FLAGS_avx512 := $(ISA_FLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl
ISA_FLAGS_avx512_vnni := $(ISA_FLAGS_avx512) -mavx512vnni
ISA_FLAGS_avx512_bf16 := $(ISA_FLAGS_avx512) -mavx512bf16
ISA_FLAGS_neon := -march=armv8-a
ISA_FLAGS_neon_dot := -march=armv8.2-a+dotprod
ISA_FLAGS_neon_i8mm := -march=armv8.2-a+dotprod+i8mm
ISA_FLAGS_neon_bf16 := -march=armv8.2-a+bf16
# gcc 12 crashes in these two passes on arithmetic with the vector length. clang has no such flags.
ISA_FLAGS_sve := -march=armv8.2-a+sve $(if $(findstring clang,$(COMPILER_VERSION)),,-fno-tree-vrp -fno-thread-jumps)

# gcc 8 and 9 take the flag for SVE, but have no intrinsics for it.
ISA_PROBE_sve := -include arm_sve.h
compiler_has = $(shell $(CC) $(ISA_FLAGS_$(1)) $(ISA_PROBE_$(1)) -E -x c /dev/null >/dev/null 2>&1 && echo $(1))

BUILT_ISAS := $(strip scalar $(foreach isa,$(ISAS_$(ARCH)),$(call compiler_has,$(isa))))
ISA_DEFINES := $(addprefix -DKB_HAVE_,$(BUILT_ISAS))

# What a template is compiled with for one ISA.
template_flags = $(ISA_FLAGS_$(1)) -DKB_ISA=$(1) -DKB_ISA_$(1)
