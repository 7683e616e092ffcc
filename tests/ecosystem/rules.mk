# Debian's prometheus and prometheus-node-exporter packages start their services when they are installed.
# The tests use neither service: they start their own, in a network namespace that has only loopback.
.PHONY: check-ecosystem run-ecosystem
check-ecosystem:
	contrib/install-deps ecosystem
	$(MAKE) -j$$(nproc) run-ecosystem

# ONLY=browser picks tests by name. Screenshots are left in $(BUILD)/screenshots.
run-ecosystem: deb $(addprefix $(BUILD)/tests/,tools/workload tools/slow-calls pt/pack-log pt/log-to-pt)
	@mkdir -p $(BUILD)/screenshots
	@tests/ecosystem/fetch $(BUILD)/ecosystem tests/ecosystem/*.sh
	@PATH="$(abspath $(BUILD)/tests/tools):$(abspath $(BUILD)/tests/pt):$$PATH" \
		TRACEFS=$(abspath $(TRACEFS)) ONLY='$(ONLY)' \
		DEB=$(abspath $(BUILD))/tracefs_$(VERSION)_$$(dpkg --print-architecture).deb \
		FETCHED=$(abspath $(BUILD))/ecosystem SCREENSHOTS=$(abspath $(BUILD))/screenshots tests/ecosystem/run
