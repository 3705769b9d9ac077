# `make` builds build/kbench and installs nothing. docs/building.md lists the other targets and variables.
BUILD ?= build
CFLAGS ?= -O2 -g

.PHONY: all run clean
all: $(BUILD)/kbench

include mk/isa.mk
include $(wildcard kernels/*/family.mk)

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
# Fixed alignment keeps an unrelated edit from moving a kernel's time.
ALIGNMENT := -falign-functions=64 -falign-loops=32
KB_CFLAGS := -std=c11 -D_GNU_SOURCE -fopenmp -Ikernels $(WARNINGS) $(ALIGNMENT) $(ISA_DEFINES)
KB_LDLIBS := -lcjson -lcpuid -ldl -lm

# A family.mk adds each FILE_tmpl.c to TEMPLATES, and lists its ISAs in ISAS_FILE_tmpl.c.
SOURCES := $(filter-out %_tmpl.c,$(wildcard src/*/*.c kernels/*.c kernels/*/*.c kernels/plugins/cblas/*.c))
TEMPLATE_OBJECTS := $(foreach file,$(TEMPLATES),\
	$(foreach isa,$(filter $(BUILT_ISAS),$(ISAS_$(file))),$(BUILD)/obj/$(file:.c=).$(isa).o))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o) $(TEMPLATE_OBJECTS)

$(BUILD)/kbench: $(OBJECTS)
	$(CC) -fopenmp $(CFLAGS) $(LDFLAGS) -o $@ $^ $(KB_LDLIBS) $(LDLIBS)

# Only the harness sees src/.
$(BUILD)/obj/src/%.o: KB_CFLAGS += -Isrc
$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(KB_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

define TEMPLATE_RULE
$(BUILD)/obj/%_tmpl.$(1).o: %_tmpl.c
	@mkdir -p $$(@D)
	$$(CC) $$(KB_CFLAGS) $$(CPPFLAGS) $$(CFLAGS) $$(ISA_FLAGS_$(1)) -DKB_ISA=$(1) -DKB_ISA_$(1) -MMD -MP -c -o $$@ $$<
endef
$(foreach isa,$(BUILT_ISAS),$(eval $(call TEMPLATE_RULE,$(isa))))

run: $(BUILD)/kbench
	$(BUILD)/kbench run

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
