# Only these and `make test-isa` install anything. scripts/packages.txt lists the packages.
.PHONY: deps test-deps lint-deps slurm-deps aarch64-deps

deps:
	@scripts/install-deps.sh build

test-deps:
	@scripts/install-deps.sh build test

# The linter reads the tests' headers, and AArch64's.
lint-deps:
	@scripts/install-deps.sh build test lint cross

slurm-deps:
	@scripts/install-deps.sh build test slurm

aarch64-deps:
	@scripts/install-deps.sh cross
	@scripts/fetch-debs.sh $(BUILD)/deps/arm64 host arm64 libcjson1 libcjson-dev
