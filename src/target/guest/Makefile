# Builds the worker for --target. kbench runs this in its cache, among the sources that mk/target.mk embeds, so it may
# need no library but the cross compiler's own.
#
#   BUILD      where kbench-worker goes
#   BASE_CC    compiles all but the templates, and has OpenMP
#   CC         compiles the templates, and has the intrinsics
#   KERNELS    if not empty, the worker has the built-in kernels, which take far longer than the rest
MAKEFLAGS += --no-builtin-rules --silent
ifeq ($(KERNELS),)
override BUILT_ISAS := scalar
endif

# Relative, since the path to the cache may have spaces.
override ISA_TABLE := $(BUILD)/obj/isa_table.h

$(BUILD)/kbench-worker:
include mk/isa.mk

# A worker reads a case and binds it, so it needs the families' definitions: the files that include nothing of the
# kernels'. The linker drops whatever else is among them.
BASELINE := $(filter-out %_tmpl.c %/streams.c,$(wildcard kernels/*.c kernels/*/*.c))
DEFINITIONS := $(shell grep -LE 'include "(isas|drivers|plan|task|microkernels|depthwise|winograd)\.h"' \
	$(filter-out %/driver.c,$(BASELINE)))
PLAIN := $(DEFINITIONS) $(wildcard plugins/cblas/*.c) src/machine/isa.c \
	src/model/result.c $(addprefix src/spec/,case.c inline.c keys.c raw_case.c) $(wildcard src/family/*.c) \
	$(addprefix src/base/,code.c error.c files.c screen.c system.c units.c words.c) $(wildcard src/tensor/*.c) \
	$(filter-out %/probes.c,$(wildcard src/worker/*.[cS] src/target/guest/*.[cS]))
# What runs at every call, and so is worth the optimiser's time.
HOT := kernels/drivers.c $(addprefix src/base/,json.c memory.c text.c) src/protocol/protocol.c src/target/guest/cjson.c \
	src/worker/call.c src/worker/heap.c
ifneq ($(KERNELS),)
HOT += $(filter-out $(DEFINITIONS),$(BASELINE))
VARIANTS := $(foreach file,$(TEMPLATES),$(foreach isa,$(call template_isas,$(file)),$(BUILD)/obj/$(file:.c=).$(isa).o))
endif
objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

KB_CFLAGS := -std=c11 -D_GNU_SOURCE -Ikernels -Isrc -iquote . -isystem include $(ISA_CFLAGS) -pipe \
	-fPIE -ffunction-sections -fdata-sections $(if $(KERNELS),-DKB_GUEST_KERNELS)
$(call objects,$(HOT)): private KB_CFLAGS += -O1

# The exports are for SME code, as the runtimes before gcc 14's lack them.
$(BUILD)/kbench-worker: $(VARIANTS) $(call objects,$(sort $(PLAIN) $(HOT)))
	$(BASE_CC) -fopenmp -pie -o $@ $^ -Wl,--build-id,--gc-sections,--export-dynamic-symbol='__arm_*' \
		-Wl,--no-as-needed -lgcc_s -ldl -lm

$(BUILD)/obj/%.o: %.c | $(ISA_TABLE)
	mkdir -p $(@D) && $(BASE_CC) -fopenmp $(KB_CFLAGS) -c -o $@ $<

$(BUILD)/obj/%.o: %.S
	mkdir -p $(@D) && $(BASE_CC) -c -o $@ $<

define TEMPLATE_RULE
$(BUILD)/obj/%_tmpl.$(1).o: %_tmpl.c | $(ISA_TABLE)
	mkdir -p $$(@D) && $$(CC) -O1 $$(KB_CFLAGS) $(call template_flags,$(1)) -c -o $$@ $$<
endef
$(foreach isa,$(TEMPLATE_TARGETS),$(eval $(call TEMPLATE_RULE,$(isa))))

FORCE:
