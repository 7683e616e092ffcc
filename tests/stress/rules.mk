STRESS := $(BUILD)/tests/stress/stress
STRESS_SEED ?= 1
WATCHED := tests/stress/tracefs
RACES_BUILD = $(BUILD)/races

# It is the load, not what is judged, so it never carries a sanitizer's runtime.
$(STRESS): $(addprefix tests/stress/,stress.c actions.c tracing.c files.c stress.h)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -I. -std=gnu11 -pthread $(WARNINGS) -O1 -g -o $@ $(filter %.c,$^)

$(BUILD)/tests/stress/tracer.o: ALL_CFLAGS += -fno-sanitize=thread

$(BUILD)/$(WATCHED): $(OBJECTS) $(addprefix $(BUILD)/tests/stress/,ring_mappings.o tracer.o)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS) \
		$(foreach name,io_uring_queue_init io_uring_queue_exit perf_open mmap munmap ioctl,-Xlinker --wrap=$(name))

.PHONY: check-races soak
# The sanitizer does not understand fences. Ours pairs with the kernel, which it cannot see anyway.
check-races: $(STRESS)
	$(MAKE) -j$(JOBS) BUILD=$(RACES_BUILD) SANITIZE=thread CFLAGS='-O1 -g -Wno-tsan' $(RACES_BUILD)/$(WATCHED)
	for engine in io_uring epoll; do \
		STRESS_TRACER=1 tests/stress/run $(abspath $(RACES_BUILD)/$(WATCHED) $(STRESS)) \
			$$engine $(STRESS_SEED) 2 4 2 - || exit; \
	done

# Twenty rounds of 30 s.
soak: $(STRESS) $(TRACEFS)
	tests/stress/run $(abspath $(TRACEFS) $(STRESS)) io_uring $(STRESS_SEED) 20 30 100 weigh
