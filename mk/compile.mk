# How sources become objects, and when they do so again.
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2 \
	$(if $(filter 1,$(WERROR)),-Werror)
# Fixed alignment keeps an unrelated edit from moving a kernel's time.
ALIGNMENT := -falign-functions=64 -falign-loops=32
KB_CFLAGS := -std=c11 -D_GNU_SOURCE -fopenmp -Ikernels -iquote . $(WARNINGS) $(ALIGNMENT) $(ISA_CFLAGS)
# glibc loads libgcc_s only when an OpenMP thread ends, and aborts if it is missing.
KB_LDLIBS := -Wl,--push-state,--no-as-needed -lgcc_s -Wl,--pop-state -lcjson -lhwloc \
	$(if $(filter x86_64,$(ARCH)),-lcpuid) -ldl -lm

COMPILE = $(CC) $(KB_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) -fopenmp $(CFLAGS) -Wl,--build-id $(LDFLAGS)

# $(call show,VERB) starts a recipe line. It makes the target's folder, and shows progress, or with V=1 the command.
show = @mkdir -p $(@D); $(if $(filter 1,$(V)),set -x;,$(announce) $(call status,$(position)$(1) $(@F)))
announce = $(if $(ANNOUNCED),,$(eval ANNOUNCED := yes)echo 'Building in $(BUILD)';)
# On a terminal, a line that lasts while the recipe runs. The cursor waits at its start, so a diagnostic replaces it.
status = if [ -t 1 ] && [ "$$TERM" != dumb ]; then printf '\033[K%s\r' '$(1)'; trap 'printf "\033[K"' EXIT; fi;
# Make takes the objects in order, so an object's place among them is how far the build has come.
position = $(if $(filter $@,$(OBJECTS)),[$(words $@ $(call before,$@,$(OBJECTS)))/$(words $(OBJECTS))] )
before = $(subst |, ,$(firstword $(subst |$(1)|, ,|$(subst $() ,|,| $(strip $(2))|))))

# $(call stamp,TEXT) is the recipe of a file that holds TEXT, and is rewritten only when TEXT changes.
stamp = @mkdir -p $(@D); text='$(subst ','\'',$(1))'; \
	[ -f $@ ] && [ "$$text" = "$$(cat $@)" ] || printf '%s\n' "$$text" >$@

# $(call require,GROUP) is a recipe line that stops with one line if a library of that group is missing.
require = $(call stop_if,$(shell scripts/probe-deps.sh $(1) $(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)))
stop_if = $(if $(1),$(error $(1)))

# Whatever is compiled depends on this, and so is rebuilt when the compiler or a flag changes. Other recipes
# wait for it too, so that a missing library's message stands alone.
TOOLCHAIN := $(BUILD)/stamps/toolchain
SETTINGS := $(COMPILER_VERSION) $(COMPILE) $(LINK) $(KB_LDLIBS) $(LDLIBS) $(shell cat kernels/*/family.mk | cksum) \
	$(foreach isa,$(BUILT_ISAS),$(call template_flags,$(isa)))

$(BUILD)/stamps/settings: FORCE | $(ISA_TABLE)
	$(call stamp,$(SETTINGS))

$(TOOLCHAIN): $(BUILD)/stamps/settings
	$(call require,build)
	@touch $@

# Only the harness and its tests see src/.
$(BUILD)/obj/src/%.o $(BUILD)/obj/tests/%.o $(BUILD)/obj/$(BUILD)/gen/%.o: private KB_CFLAGS += -Isrc

$(BUILD)/obj/%.o: %.c $(TOOLCHAIN)
	$(call show,CC)$(COMPILE) -c -o $@ $<

$(BUILD)/obj/%.o: %.S $(TOOLCHAIN)
	$(call show,AS)$(COMPILE) -c -o $@ $<

# With -g, gcc spends two fifths of its time on following variables through unrolled loops. Lines are still recorded.
TEMPLATE_CFLAGS := $(call gcc_only,-fno-var-tracking -fno-var-tracking-assignments)

define TEMPLATE_RULE
$(BUILD)/obj/%_tmpl.$(1).o: %_tmpl.c $(TOOLCHAIN)
	$$(call show,CC)$$(COMPILE) $(TEMPLATE_CFLAGS) $(call template_flags,$(1)) -c -o $$@ $$<
endef
$(foreach isa,$(TEMPLATE_TARGETS),$(eval $(call TEMPLATE_RULE,$(isa))))

# Not `git describe --dirty`, which rewrites the index, and under sudo would leave it to root.
GIT_COMMIT = git rev-parse --short=7 HEAD && git --no-optional-locks status --porcelain -uno | sed 's/.*/-dirty/;q'
# An unpacked tarball has .commit instead, and may lie inside some other project's checkout.
COMMIT := $(or $(shell { $(if $(wildcard .git),$(GIT_COMMIT),cat .commit); } 2>/dev/null | tr -d '\n'),unknown)
BUILD_DEFINES := -DKB_VERSION='"$(VERSION)"' -DKB_COMMIT='"$(COMMIT)"' -DKB_BUILT_ISAS='"$(BUILT_ISAS)"'

$(BUILD)/obj/src/machine/build.o: private KB_CFLAGS += $(BUILD_DEFINES)
$(BUILD)/obj/src/machine/build.o: $(BUILD)/stamps/version

$(BUILD)/stamps/version: FORCE | $(TOOLCHAIN)
	$(call stamp,$(VERSION) $(COMMIT))
