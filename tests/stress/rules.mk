STRESS := $(BUILD)/tests/stress/stress
STRESS_SEED ?= 1
RACES_BUILD = $(BUILD)/races

# It is the load, not what is judged, so it never carries a sanitizer's runtime.
$(STRESS): $(wildcard tests/stress/*.[ch])
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -I. -std=gnu11 -pthread $(WARNINGS) -O1 -g -o $@ $(filter %.c,$^)

.PHONY: check-races soak
check-races: $(STRESS)
	$(MAKE) BUILD=$(RACES_BUILD) SANITIZE=thread CFLAGS='-O1 -g' $(RACES_BUILD)/tracefs
	for engine in io_uring epoll; do \
		tests/stress/run $(abspath $(RACES_BUILD)/tracefs $(STRESS)) $$engine $(STRESS_SEED) 2 4 2 - || exit; \
	done

# Twenty rounds of 30 s.
soak: $(STRESS) $(TRACEFS)
	tests/stress/run $(abspath $(TRACEFS) $(STRESS)) io_uring $(STRESS_SEED) 20 30 100 weigh
