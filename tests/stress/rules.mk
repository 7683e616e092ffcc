STRESS := $(BUILD)/tests/stress/stress
STRESS_SEED ?= 1
WATCHED := tests/stress/tracefs
RACES_BUILD = $(BUILD)/races

# It is the load, not what is judged, so it never carries a sanitizer's runtime.
$(STRESS): $(addprefix tests/stress/,stress.c actions.c files.c stress.h)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -I. -std=gnu11 -pthread $(WARNINGS) -O1 -g -o $@ $(filter %.c,$^)

$(BUILD)/$(WATCHED): $(OBJECTS) $(BUILD)/tests/stress/ring_mappings.o
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -Wl,--wrap=io_uring_queue_init,--wrap=io_uring_queue_exit -o $@ $^ $(LIBS)

.PHONY: check-races soak
check-races: $(STRESS)
	$(MAKE) -j$(JOBS) BUILD=$(RACES_BUILD) SANITIZE=thread CFLAGS='-O1 -g' $(RACES_BUILD)/$(WATCHED)
	for engine in io_uring epoll; do \
		tests/stress/run $(abspath $(RACES_BUILD)/$(WATCHED) $(STRESS)) $$engine $(STRESS_SEED) 2 4 2 - || exit; \
	done

# Twenty rounds of 30 s.
soak: $(STRESS) $(TRACEFS)
	tests/stress/run $(abspath $(TRACEFS) $(STRESS)) io_uring $(STRESS_SEED) 20 30 100 weigh
