# `make over-limit` is for a quiet machine. LIMIT_ARGS replaces its specs, and may hold options such as --lib.
.PHONY: over-limit

over-limit: $(BUILD)/kbench
	@scripts/over-limit.sh $(BUILD)/kbench $(LIMIT_ARGS)
