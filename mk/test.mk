# `make test`: the C unit tests and the end-to-end tests, all run by pytest.
.PHONY: test test-programs test-sanitize

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
UNIT_OBJECTS := $(UNIT_TESTS:$(BUILD)/tests/%=$(BUILD)/obj/tests/unit/%.o)
LIBRARY_OBJECTS := $(filter-out $(BUILD)/obj/src/cli/main.o,$(OBJECTS))

$(BUILD)/stamps/test-libraries: $(TOOLCHAIN)
	$(call require,test)
	@touch $@

$(UNIT_OBJECTS): | $(BUILD)/stamps/test-libraries

$(UNIT_TESTS): $(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARY_OBJECTS) $(BUILD)/stamps/objects
	$(call show,LINK)$(LINK) -o $@ $(filter %.o,$^) $(KB_LDLIBS) -lcmocka $(LDLIBS)

# The first python3 on PATH is often a private one that can't see the distribution's packages.
PYTHON ?= $(or $(shell for python in /usr/bin/python3 python3; do \
	$$python -c 'import numpy, pytest, xdist' 2>/dev/null && echo $$python && break; done),\
	$(error the tests need pytest, its xdist and NumPy: install python3-pytest, python3-pytest-xdist and python3-numpy, or run `make test-deps`))

test-programs: $(BUILD)/kbench $(UNIT_TESTS) $(TEST_PREREQUISITES)

# Tests that run make themselves must not inherit this one's options.
test: test-programs
	env -u MAKEFLAGS -u MAKELEVEL KBENCH_BUILD=$(BUILD) $(PYTHON) -m pytest -n auto --maxprocesses 4 --dist loadfile \
		$(PYTEST_FLAGS)

SANITIZE_CFLAGS := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

# To catch a use after return, gcc fills the frame through a wide register after the kernel's vzeroupper, which
# earns the AVX-512 kernels a warning. Newer releases of ASan do that by default.
test-sanitize:
	@ASAN_OPTIONS=detect_stack_use_after_return=0:$$ASAN_OPTIONS \
		$(MAKE) BUILD=$(BUILD)/sanitize CFLAGS='$(SANITIZE_CFLAGS)' test

-include $(UNIT_OBJECTS:.o=.d)
