FAULTY := $(BUILD)/tests/faults/tracefs
FAULT_TESTS := $(BUILD)/tests/faults/run
WRAPPED := malloc calloc realloc reallocarray strdup strndup free mmap munmap perf_open script_run

$(FAULTY): $(OBJECTS) $(BUILD)/tests/faults/wrappers.o $(BUILD)/tests/faults/pmus.o
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $(WRAPPED:%=-Wl,--wrap=%) -o $@ $^ $(LIBS)

FAULT_SOURCES := $(addprefix tests/faults/,daemon.c reconfiguration.c refusals.c) $(wildcard tests/support/*.c)
$(FAULT_TESTS): $(FAULT_SOURCES:%.c=$(BUILD)/%.o)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ -lcriterion

.PHONY: check-faults
check-faults: $(FAULTY) $(FAULT_TESTS) $(BUILD)/tests/tools/workload
	TRACEFS=$(abspath $(FAULTY)) TOOLS=$(abspath $(BUILD)/tests/tools) SOURCE=$(CURDIR) \
		$(FAULT_TESTS) --jobs 3 --filter '$(or $(ONLY),*)' $(TESTFLAGS)
