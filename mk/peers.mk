# `make peers` races f32 GEMM against OpenBLAS and BLIS. It is a benchmark for a quiet machine, not a test.
.PHONY: peers

PEERS_SPEC ?= gemm-peers

peers: $(BUILD)/kbench
	@scripts/gemm-peers.sh $(BUILD)/kbench $(PEERS_SPEC)
