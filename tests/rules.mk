TRACEFS ?= $(BUILD)/tracefs
JOBS ?= $(shell nproc)

# The guest's sources need kernel headers and a cross compiler, so lint-guest sees to them.
LINT_FIND = find fs backend include tests contrib .ci -path tests/guest -prune -o -type f
LINT_C = $(shell $(LINT_FIND) -name '*.[ch]' -print)
LINT_SHELL = $(shell $(LINT_FIND) -print | xargs grep -lE '^.(!/bin/(ba)?sh| shellcheck shell=)')

.PHONY: test check check-in-guests check-beside-guests lint lint-format lint-tidy lint-shell lint-man lint-layers
lint: lint-format lint-shell lint-man lint-layers lint-tidy lint-guest

lint-format:
	@clang-format --dry-run --Werror $(LINT_C)

lint-tidy:
	@printf '%s\n' $(filter %.c,$(LINT_C)) | \
		xargs -P $(JOBS) -I {} clang-tidy --quiet {} -- $(ALL_CPPFLAGS) -std=gnu11 -fno-caret-diagnostics

lint-shell:
	shellcheck --external-sources $(LINT_SHELL)

lint-layers: $(OBJECTS)
	tests/layers $(BUILD)

lint-man:
	mandoc -Tlint $(MAN_PAGES)

test:
	$(MAKE) -j$(JOBS) all mount-tests check-unit
	$(MAKE) check-mount

# Each step is a make of its own, since pkg-config has no answers before the first. A guest keeps only one core busy, so
# the steps that mount nothing run beside the guests. The suites that mount must have the machine to themselves.
CHECK_PLAIN = WERROR=-Werror BUILD=$(BUILD)/check GUEST=$(BUILD)/guest
CHECK_SANITIZED = WERROR=-Werror BUILD=$(BUILD)/sanitized SANITIZE=address,undefined CFLAGS='-O1 -g'
# These weigh the daemon's memory or limit it, which a sanitizer's own use would spoil.
UNSANITIZED_SUITES = memory|scale|limits
check:
	contrib/install-deps check
	$(MAKE) $(CHECK_PLAIN) -j$(JOBS) all mount-tests check-unit
	$(MAKE) -j2 --output-sync=recurse check-in-guests check-beside-guests
	$(MAKE) $(CHECK_PLAIN) check-mount ONLY='@($(UNSANITIZED_SUITES))/*'
	$(MAKE) $(CHECK_SANITIZED) check-mount ONLY='!($(UNSANITIZED_SUITES))/*'
	$(MAKE) $(CHECK_PLAIN) check-faults
	$(MAKE) $(CHECK_PLAIN) check-races

check-in-guests:
	$(MAKE) $(CHECK_PLAIN) check-guest
	$(MAKE) $(CHECK_PLAIN) lint-guest
	$(MAKE) $(CHECK_PLAIN) check-arm64-short

check-beside-guests:
	$(MAKE) $(CHECK_PLAIN) lint-format lint-shell lint-man lint-layers lint-tidy
	$(MAKE) $(CHECK_SANITIZED) all mount-tests check-unit
	$(MAKE) $(CHECK_PLAIN) check-fuzz
