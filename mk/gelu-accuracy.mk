# `make gelu-accuracy`: every built-in GELU on every f32 input, or with STEP=N on every N-th.
.PHONY: gelu-accuracy

GELU_ACCURACY := $(BUILD)/bench/gelu-accuracy
TEST_PREREQUISITES += $(GELU_ACCURACY)

# Expanded late, because other files still add to OBJECTS.
.SECONDEXPANSION:
$(GELU_ACCURACY): $(BUILD)/obj/tests/bench/gelu_accuracy.o $$(LIBRARY_OBJECTS)
	$(call show,LINK)$(LINK) -o $@ $^ $(KB_LDLIBS) $(LDLIBS)

gelu-accuracy: $(GELU_ACCURACY)
	$(GELU_ACCURACY) $(STEP)

-include $(BUILD)/obj/tests/bench/gelu_accuracy.d
