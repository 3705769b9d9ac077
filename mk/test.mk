# The tests' programs, and each way to run the tests: plainly, sanitized, emulated and fuzzed.
.PHONY: test test-programs test-seeds test-slurm test-sanitize aarch64 test-isa test-emulated

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))

$(BUILD)/stamps/test-libraries: $(TOOLCHAIN)
	$(call require,test)
	@touch $@

$(UNIT_TESTS:$(BUILD)/tests/%=$(BUILD)/obj/tests/unit/%.o): | $(BUILD)/stamps/test-libraries

$(UNIT_TESTS): $(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARY_OBJECTS) $(BUILD)/stamps/objects
	$(call show,LINK)$(LINK) -o $@ $(filter %.o,$^) $(KB_LDLIBS) -lcmocka $(LDLIBS)

# Small programs through which tests reach code that the command line can't.
TEST_TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tools/%,$(wildcard tests/tools/*.c))

$(TEST_TOOLS): $(BUILD)/tools/%: $(BUILD)/obj/tests/tools/%.o $(LIBRARY_OBJECTS)
	$(call show,LINK)$(LINK) -o $@ $^ $(KB_LDLIBS) $(LDLIBS)

# The test of conversions in simd/simd.h: one program for each ISA that has conversions of its own.
CONVERT_TESTS := $(addprefix $(BUILD)/tests/convert.,$(call isas_with,f32))

$(CONVERT_TESTS): $(BUILD)/tests/convert.%: $(BUILD)/obj/tests/simd/convert_tmpl.%.o
	$(call show,LINK)$(LINK) -o $@ $^ -lm

# Deliberately broken kernels. What they do wrong must not depend on CFLAGS.
FAULT_PLUGINS := $(patsubst tests/plugins/%.c,$(BUILD)/tests/plugins/%.so,$(wildcard tests/plugins/faults_*.c))

$(FAULT_PLUGINS): $(BUILD)/%.so: %.c $(wildcard tests/plugins/faults*.h) kernels/kbench.h $(TOOLCHAIN)
	$(call show,CC)$(SHARED) -O2 -o $@ $< -lm

TEST_PREREQUISITES += $(UNIT_TESTS) $(TEST_TOOLS) $(CONVERT_TESTS) $(FAULT_PLUGINS)
test-programs: $(BUILD)/kbench $(TEST_PREREQUISITES)

# The first python3 on PATH is often a private one that can't see the distribution's packages.
PYTHON ?= $(or $(shell for python in /usr/bin/python3 python3; do \
	$$python -c 'import numpy, pytest, xdist' 2>/dev/null && echo $$python && break; done),\
	$(error the tests need pytest, its xdist and NumPy: install python3-pytest, python3-pytest-xdist and python3-numpy, or run `make test-deps`))
# Tests that run make themselves must not inherit this one's options.
PYTEST = env -u MAKEFLAGS -u MAKELEVEL KBENCH_BUILD=$(BUILD) $(PYTHON) -m pytest
ON_EVERY_CORE := -n auto --maxprocesses 4

test: test-programs
	$(PYTEST) $(ON_EVERY_CORE) --dist loadfile $(PYTEST_FLAGS)

# `make test` has the sweep find each broken kernel with one seed.
SEEDS ?= 1 2 3 4 5 6 7 8 9 10
test-seeds: $(BUILD)/kbench $(FAULT_PLUGINS)
	KBENCH_SEEDS='$(SEEDS)' $(PYTEST) tests/test_faults*.py -k sweep $(PYTEST_FLAGS)

# scripts/slurm.sh against a one-node Slurm of its own. `make slurm-deps` installs that.
test-slurm: $(BUILD)/kbench
	$(PYTEST) tests/slurm_jobs.py $(PYTEST_FLAGS)

SANITIZE_CFLAGS := -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
# Sanitizers find nothing in code that doesn't run. So they get only this CPU's ISAs, and no CUDA.
USABLE_ISAS = $(filter $(shell $(BUILD)/kbench info --no-limits --format json | jq -r '.machine.isas[]'),$(BUILT_ISAS))

# To catch a use after return, gcc fills the frame through a wide register after the kernel's vzeroupper, which
# earns the AVX-512 kernels a warning. Newer releases of ASan do that by default.
test-sanitize: $(BUILD)/kbench
	@ASAN_OPTIONS=detect_stack_use_after_return=0:$$ASAN_OPTIONS \
		$(MAKE) BUILD=$(BUILD)/sanitize CFLAGS='$(SANITIZE_CFLAGS)' BUILT_ISAS='$(USABLE_ISAS)' NVCC=false test

# Code for CPUs that this machine doesn't have: the AArch64 cross build, and the sweep under emulators.
CROSS_CC ?= aarch64-linux-gnu-gcc
CROSS_DEPS := $(abspath $(BUILD))/deps/arm64/usr
CROSS_LIBRARIES := $(CROSS_DEPS)/lib/aarch64-linux-gnu

aarch64:
	$(if $(wildcard $(CROSS_DEPS)/include/hwloc.h),,$(error the cross build needs a compiler and libraries: run `make aarch64-deps`))
	@$(MAKE) BUILD=$(BUILD)/aarch64 CC='$(CROSS_CC)' \
		CPPFLAGS='$(CPPFLAGS) -isystem $(CROSS_DEPS)/include -isystem $(CROSS_DEPS)/include/aarch64-linux-gnu' \
		LDFLAGS='$(LDFLAGS) -L$(CROSS_LIBRARIES) -Wl,-rpath-link,$(CROSS_LIBRARIES)'

# MACHINES picks rows of scripts/isa/machines.txt, and WITHOUT leaves out those of one emulator.
test-isa: deps
	@$(MAKE) all
	+@WITHOUT='$(WITHOUT)' scripts/isa/run.sh $(BUILD) $(MACHINES)

# The tests that meet every usable variant, on a CPU where the last variants decline f32, as with VNNI and BF16.
# Left out: one test that maps more than qemu can in good time, and ONNX's models but for gemm's.
EMULATED_TESTS ?= tests/test_reference.py tests/test_run.py tests/test_onnx.py \
	-k 'not counted_by_the_pages and (not test_model or matmul)'
EMULATED_KBENCH := qemu-aarch64 -cpu max,sve=off -L /usr/aarch64-linux-gnu \
	-E LD_LIBRARY_PATH=$(CROSS_LIBRARIES) $(abspath $(BUILD))/aarch64/kbench

test-emulated: test-deps aarch64-deps
	@scripts/install-deps.sh qemu
	@$(MAKE) all aarch64
	CC='$(CROSS_CC)' KBENCH_EMULATED='$(EMULATED_KBENCH)' $(PYTEST) $(ON_EVERY_CORE) $(EMULATED_TESTS) $(PYTEST_FLAGS)

# `make fuzz-NAME` builds tests/fuzz/NAME.c with libFuzzer, ASan and UBSan, and runs it. It starts from
# tests/fuzz/seeds/NAME and uses tests/fuzz/NAME.dict, where those exist. Findings go to $(BUILD)/fuzz.
FUZZ_SECONDS ?= 60
FUZZ_CC ?= clang
FUZZ_NAMES := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_CFLAGS := -O1 -g -fno-omit-frame-pointer -fno-sanitize-recover=all \
	-fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow

.PHONY: $(FUZZ_NAMES:%=fuzz-%) fuzzers

# One make builds them all, so that `make fuzz-a fuzz-b` doesn't write an object twice at once.
fuzzers:
	@$(MAKE) FUZZING=1 BUILD=$(FUZZ_BUILD) CC=$(FUZZ_CC) CFLAGS='$(FUZZ_CFLAGS)' \
		$(FUZZ_NAMES:%=$(FUZZ_BUILD)/fuzzers/%)

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: fuzzers
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	$(FUZZ_BUILD)/fuzzers/$* -max_total_time=$(FUZZ_SECONDS) -timeout=60 -print_final_stats=1 \
		-entropic_scale_per_exec_time=1 -artifact_prefix=$(FUZZ_BUILD)/$*- \
		$(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) $(FUZZ_FLAGS) \
		$(FUZZ_BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*)

# No target runs a kernel, and instrumenting their unrolled tiles takes clang many minutes.
ifdef FUZZING
$(foreach isa,$(TEMPLATE_TARGETS),$(BUILD)/obj/%_tmpl.$(isa).o): private override CFLAGS := -O0
endif

$(FUZZ_NAMES:%=$(BUILD)/fuzzers/%): $(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(LIBRARY_OBJECTS)
	$(call show,LINK)$(LINK) -fsanitize=fuzzer -o $@ $^ $(KB_LDLIBS) $(LDLIBS)
