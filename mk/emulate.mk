# Code for CPUs that this machine doesn't have: the AArch64 cross build, and the sweep under emulators.
.PHONY: aarch64 test-isa test-emulated

CROSS_CC ?= aarch64-linux-gnu-gcc
CROSS_CJSON := $(abspath $(BUILD))/deps/arm64/usr

aarch64:
	$(if $(wildcard $(CROSS_CJSON)),,$(error the cross build needs a compiler and cJSON: run `make aarch64-deps`))
	@$(MAKE) BUILD=$(BUILD)/aarch64 CC='$(CROSS_CC)' CPPFLAGS='$(CPPFLAGS) -isystem $(CROSS_CJSON)/include' \
		LDFLAGS='$(LDFLAGS) -L$(CROSS_CJSON)/lib/aarch64-linux-gnu'

# MACHINES picks rows of scripts/isa/machines.txt.
test-isa: deps
	@$(MAKE) all
	+@scripts/isa/run.sh $(BUILD) $(MACHINES)

# The tests that meet every usable variant, on a CPU where the last variants decline f32, as with VNNI and BF16.
# Left out: one test that maps more than qemu can in good time, and ONNX's models but for gemm's.
EMULATED_TESTS ?= tests/test_reference.py tests/test_run.py tests/test_onnx.py \
	-k 'not counted_by_the_pages and (not test_model or matmul)'
EMULATED_KBENCH := qemu-aarch64 -cpu max,sve=off -L /usr/aarch64-linux-gnu \
	-E LD_LIBRARY_PATH=$(CROSS_CJSON)/lib/aarch64-linux-gnu $(abspath $(BUILD))/aarch64/kbench

test-emulated: test-deps aarch64-deps
	@scripts/install-deps.sh qemu
	@$(MAKE) all aarch64
	env -u MAKEFLAGS -u MAKELEVEL KBENCH_BUILD=$(BUILD) CC='$(CROSS_CC)' \
		KBENCH_EMULATED='$(EMULATED_KBENCH)' $(PYTHON) -m pytest $(EMULATED_TESTS) $(PYTEST_FLAGS)
