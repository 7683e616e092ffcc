UNIT_TESTS := $(BUILD)/tests/unit/run

$(UNIT_TESTS): $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/*.c) tests/support/text.c) \
		$(filter-out $(BUILD)/fs/main.o,$(OBJECTS))
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -Wl,--wrap=perf_open -o $@ $^ $(LIBS) -lcriterion

# ONLY='drain/*' picks tests by name; SEED=N gives the property tests other random numbers.
.PHONY: check-unit
check-unit: $(UNIT_TESTS)
	SEED=$(or $(SEED),1) $(UNIT_TESTS) --filter '$(or $(ONLY),*)' $(TESTFLAGS)
