# The one table from ISA to compiler flags. Everything outside a template is baseline code.
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

ISAS_x86_64 := sse42 avx avx2 avx512
ISAS_aarch64 := neon sve

ISA_FLAGS_scalar := -fno-tree-vectorize -fno-tree-slp-vectorize
ISA_FLAGS_sse42 := -msse4.2
ISA_FLAGS_avx := -mavx
ISA_FLAGS_avx2 := -mavx2 -mfma -mf16c
ISA_FLAGS_avx512 := $(ISA_FLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl
ISA_FLAGS_neon := -march=armv8-a
ISA_FLAGS_sve := -march=armv8.2-a+sve

BUILT_ISAS := scalar $(ISAS_$(ARCH))
ISA_DEFINES := $(addprefix -DKB_HAVE_,$(BUILT_ISAS))
