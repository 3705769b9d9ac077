# Builds the specs in configs/ into the binary, so that `kbench run smoke` works from any folder.
SHIPPED_CONFIGS := $(sort $(filter-out %schema.json,$(wildcard configs/*.json)))
GENERATED_SOURCES += $(BUILD)/gen/kb_shipped_configs.c

$(eval $(call EMBED,kb_shipped_configs,$(SHIPPED_CONFIGS),.json))
