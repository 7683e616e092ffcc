FAULTY := $(BUILD)/tests/faults/tracefs
FAULT_TESTS := $(BUILD)/tests/faults/run
WRAPPED := malloc calloc realloc reallocarray strdup strndup free mmap munmap perf_open script_run

$(FAULTY): $(OBJECTS) $(BUILD)/tests/faults/wrappers.o
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $(WRAPPED:%=-Wl,--wrap=%) -o $@ $^ $(LIBS)

$(FAULT_TESTS): $(patsubst %.c,$(BUILD)/%.o,tests/faults/reconfiguration.c $(wildcard tests/support/*.c))
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ -lcriterion

.PHONY: check-faults
check-faults: $(FAULTY) $(FAULT_TESTS) $(BUILD)/tests/tools/workload
	TRACEFS=$(abspath $(FAULTY)) TOOLS=$(abspath $(BUILD)/tests/tools) SOURCE=$(CURDIR) \
		$(FAULT_TESTS) --jobs 3 --filter '$(or $(ONLY),*)' $(TESTFLAGS)
