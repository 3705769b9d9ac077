# Benchmarks for a quiet machine, not tests. `make peers` races every family against the peers that are installed.
# `make peers PEERS_SPEC=SPEC`, `make targets` and `make python-peers` each run one part of it.
.PHONY: peers targets python-peers

JOBS ?= *

ifdef PEERS_SPEC
peers: $(BUILD)/kbench
	@scripts/gemm-peers.sh $(BUILD)/kbench $(PEERS_SPEC)
else
peers: $(BUILD)/kbench $(BUILD)/plugins/onednn.so
	@scripts/peers.sh $(BUILD)/kbench
endif

targets: $(BUILD)/kbench $(BUILD)/plugins/onednn.so
	@scripts/targets.sh $(BUILD)/kbench '$(JOBS)'

python-peers: $(BUILD)/kbench
	@KBENCH=$(BUILD)/kbench PYTHON='$(PYTHON)' scripts/python-peers.sh
