.PHONY: check-hardware
HARDWARE_TOOLS = $(addprefix $(GUEST)/bin/,pt-subject spin $(if $(filter x86_64,$(shell uname -m)),pt-truth)) \
	$(BUILD)/tests/tools/workload

check-hardware: $(TRACEFS) $(HARDWARE_TOOLS)
	@PATH="$(abspath $(GUEST)/bin):$(abspath $(BUILD)/tests/tools):$$PATH" TRACEFS=$(abspath $(TRACEFS)) ONLY='$(ONLY)' \
		tests/hardware/run
