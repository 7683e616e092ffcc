MOUNT_TESTS := $(BUILD)/tests/mount/run

$(MOUNT_TESTS): $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/mount/*.c tests/support/*.c))
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ -lcriterion

.PHONY: mount-tests check-mount
mount-tests: $(MOUNT_TESTS) $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))

# ONLY='streams/*' picks tests by name; TESTFLAGS=--verbose lists each one with its time.
check-mount: mount-tests $(TRACEFS)
	TRACEFS=$(abspath $(TRACEFS)) TOOLS=$(abspath $(BUILD)/tests/tools) SOURCE=$(CURDIR) \
		$(MOUNT_TESTS) --jobs 3 --filter '$(or $(ONLY),*)' $(TESTFLAGS)
