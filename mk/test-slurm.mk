# `make test-slurm`: scripts/slurm.sh against a one-node Slurm of its own. `make slurm-deps` installs that.
.PHONY: test-slurm

test-slurm: $(BUILD)/kbench
	env -u MAKEFLAGS -u MAKELEVEL KBENCH_BUILD=$(BUILD) $(PYTHON) -m pytest tests/slurm_jobs.py $(PYTEST_FLAGS)
