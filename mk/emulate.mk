# Code for CPUs that this machine doesn't have: the AArch64 cross build, and the sweep under emulators.
.PHONY: aarch64 test-isa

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
