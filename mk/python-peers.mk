# `make python-peers` races the memory-bound families against PyTorch and NumPy. It is a benchmark for a quiet
# machine, not a test.
.PHONY: python-peers

python-peers: $(BUILD)/kbench
	@KBENCH=$(BUILD)/kbench PYTHON='$(PYTHON)' scripts/python-peers.sh
