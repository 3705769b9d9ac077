# Measurements for a quiet machine. They are no tests, though `make test` builds their programs.
.PHONY: peers-install peers targets python-peers over-limit gate-quality bisect-quality tune-quality gelu-accuracy gpu-check

PEERS_PREFIX ?= $(BUILD)/peers
peers-install:
	micromamba create -y -p '$(abspath $(PEERS_PREFIX))' --override-channels -c conda-forge \
		'onednn=*=omp*' openblas blis numpy pytorch-cpu $(if $(filter x86_64,$(ARCH)),mkl)

# scripts/peers.sh lists the variables. PEERS_SPEC or CASES replaces its jobs.
python-peers: export JOBS ?= memory*
peers targets python-peers: $(BUILD)/kbench $(BUILD)/plugins/libxsmm.so $(BUILD)/bench/python.so \
		$(BUILD)/$(if $(wildcard $(PEERS_PREFIX)/include/dnnl.h),bench,plugins)/onednn.so
	@KBENCH=$(BUILD)/kbench PEERS_PREFIX='$(PEERS_PREFIX)' scripts/peers.sh $${PEERS_SPEC:+"$$PEERS_SPEC"} $$CASES

$(BUILD)/stamps/peers: FORCE
	$(call stamp,$(PEERS_PREFIX) $(PEERS_PYTHON))

# Apart from the plugin that `make install` copies, which must not need these peers.
$(BUILD)/bench/onednn.so: $(wildcard plugins/onednn/*) kernels/kbench.h $(BUILD)/stamps/peers $(TOOLCHAIN)
	$(call show,CC)$(SHARED) -fvisibility=hidden $(call prefix_flags,$(PEERS_PREFIX)) -o $@ $(filter %.c,$^) -ldnnl

PEERS_PYTHON = $(or $(if $(filter command environment,$(origin PYTHON)),$(PYTHON)),\
	$(wildcard $(PEERS_PREFIX)/bin/python),/usr/bin/python3)
EMBED_PYTHON = $(shell $(PEERS_PYTHON) tests/bench/python_peers.py 2>/dev/null)
tidy/tests/bench/python_peers.c: private KB_CFLAGS += $(EMBED_PYTHON) -Qunused-arguments

$(BUILD)/bench/python.so: $(wildcard tests/bench/python_peers.*) kernels/kbench.h $(BUILD)/stamps/peers $(TOOLCHAIN)
	$(call show,CC)$(SHARED) -o $@ $< $(EMBED_PYTHON) -ldl 2>$@.log || { rm -f $@; \
		echo "NumPy and PyTorch are left out: $(PEERS_PYTHON) needs NumPy, its headers and libpython (see $@.log)"; }

# LIMIT_ARGS replaces the specs, and may hold options such as --lib.
over-limit: $(BUILD)/kbench
	@scripts/over-limit.sh $(BUILD)/kbench $(LIMIT_ARGS)

GPU ?= cuda
gpu-check: $(BUILD)/kbench plugins
	@KBENCH=$(BUILD)/kbench scripts/gpu-check.sh $(GPU)

# How often `kbench ab` is wrong.
GATE_TOOLS := $(BUILD)/bench/kbench-slowed $(BUILD)/bench/bursts
gate-quality: $(BUILD)/kbench $(GATE_TOOLS)
	scripts/gate-quality.sh $(BUILD)

$(BUILD)/bench/kbench-slowed: $(BUILD)/obj/tests/bench/extra_work.o $(BUILD)/kbench
	$(call show,LINK)$(LINK) -Wl,--wrap=kb_builtin_kernels -o $@ $(OBJECTS) $< $(KB_LDLIBS) $(LDLIBS)

$(BUILD)/bench/bursts: $(BUILD)/obj/tests/bench/bursts.o
	$(call show,LINK)$(LINK) -o $@ $<

# How often `kbench bisect` and the drift check are right.
bisect-quality: $(BUILD)/kbench $(BUILD)/bench/bursts
	@scripts/bisect-quality.sh $(BUILD)

# How often `kbench tune` is right.
tune-quality: $(BUILD)/kbench
	@scripts/tune-quality.sh $<

# Every built-in GELU on every f32 input, or with STEP=N on every N-th.
gelu-accuracy: $(BUILD)/bench/gelu-accuracy
	$< $(STEP)

$(BUILD)/bench/gelu-accuracy: $(BUILD)/obj/tests/bench/gelu_accuracy.o $(LIBRARY_OBJECTS)
	$(call show,LINK)$(LINK) -o $@ $^ $(KB_LDLIBS) $(LDLIBS)

TEST_PREREQUISITES += $(BUILD)/bench/python.so $(GATE_TOOLS) $(BUILD)/bench/gelu-accuracy
