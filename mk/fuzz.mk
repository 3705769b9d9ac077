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
$(foreach isa,$(BUILT_ISAS),$(BUILD)/obj/%_tmpl.$(isa).o): private override CFLAGS := -O0
endif

# Expanded late, because other files still add to OBJECTS.
.SECONDEXPANSION:
$(FUZZ_NAMES:%=$(BUILD)/fuzzers/%): $(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $$(LIBRARY_OBJECTS)
	$(call show,LINK)$(LINK) -fsanitize=fuzzer -o $@ $^ $(KB_LDLIBS) $(LDLIBS)

-include $(FUZZ_NAMES:%=$(BUILD)/obj/tests/fuzz/%.d)
