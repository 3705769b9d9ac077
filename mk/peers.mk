# Benchmarks for a quiet machine, not tests. `make peers` races f32 GEMM against OpenBLAS and BLIS, and
# `make targets` the other kernels against oneDNN and one another.
.PHONY: peers targets

PEERS_SPEC ?= gemm-peers
JOBS ?= *

peers: $(BUILD)/kbench
	@scripts/gemm-peers.sh $(BUILD)/kbench $(PEERS_SPEC)

targets: $(BUILD)/kbench plugins
	@scripts/targets.sh $(BUILD)/kbench '$(JOBS)'
