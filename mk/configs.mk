# Builds the specs in configs/ into the binary, so that `kbench run smoke` works from any folder.
SHIPPED_CONFIGS := $(sort $(filter-out %schema.json,$(wildcard configs/*.json)))
GENERATED_SOURCES += $(BUILD)/gen/configs.c

$(BUILD)/gen/configs.c: scripts/embed-configs.sh $(SHIPPED_CONFIGS) $(BUILD)/stamps/configs
	$(call show,GEN)scripts/embed-configs.sh $(SHIPPED_CONFIGS) >$@

# Deleting a config must be noticed too.
$(BUILD)/stamps/configs: FORCE
	$(call stamp,$(SHIPPED_CONFIGS))
