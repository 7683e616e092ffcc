# Tests that need a kernel of their own. README.md, in this folder, describes them.
GUEST ?= $(BUILD)/guest
GUEST_FLAVOUR ?= amd64
GUEST_SUITES ?= $(sort $(wildcard tests/guest/x86/*.sh))
# The tests whose names begin like these are slow under emulation, and mostly confirm what the others hold.
GUEST_SLOW := attrs/ memory/ models/ pt_context/ ptxed/ qualifying/ default_set/unread_trace \
	$(addprefix life/,pt_on_another_cpu pt_with_one_output_region spe_on_cpu_0) \
	$(addprefix pt_decoding/,a_flight_recorder_that_has_not a_snapshot_decodes each_spooled_file two_captures)
GUEST_TOOLS := $(addprefix $(GUEST)/bin/,kernel-subject play pt-subject pt-truth spin stamps) $(BUILD)/tests/tools/workload
# make check-ecosystem builds it.
GUEST_TOOLS += $(wildcard $(BUILD)/ecosystem/ptxed/bin/ptxed)
TRACEFS ?= $(BUILD)/tracefs

.PHONY: check-guest check-guest-all check-scale check-systemd check-arm64 lint-guest

check-guest-all:
	$(MAKE) check-guest GUEST_SLOW=

check-scale:
	GUEST_CPUS=64 $(MAKE) check-guest GUEST_SUITES='$(wildcard tests/guest/scale/*.sh)'

$(GUEST)/systemd/vmlinuz:
	tests/guest/fetch kernel amd64 amd64 $(@D) autofs4

check-systemd: $(TRACEFS) $(GUEST)/systemd/vmlinuz
	@test -x /usr/lib/systemd/systemd || { echo 'check-systemd needs the package systemd' >&2; exit 1; }
	@TRACEFS=$(TRACEFS) TOOLS='$(wildcard contrib/examples/*)' BUSYBOX=/bin/busybox ROOT=/ GUEST_CPUS=2 \
		INIT=tests/guest/systemd/init KERNEL=$(GUEST)/systemd MODULES= LOG=$(GUEST)/systemd/console.log \
		ONLY='$(ONLY)' tests/guest/boot amd64 guest/systemd/units.sh

# The tools take no sanitizer: their paths are single-stepped, and their instructions counted.
GUEST_CFLAGS = -D_GNU_SOURCE -std=gnu11 -O2 -g $(WARNINGS)
guest_link = mkdir -p $(@D) && $1 $(GUEST_CFLAGS) -fPIE -pie -Wl,-z,now -o $@ $(filter %.c,$^)

$(GUEST)/bin/%: tests/guest/tools/%.c $(wildcard tests/guest/tools/device.*)
	$(call guest_link,$(CC))

$(GUEST)/bin/pt-truth: $(wildcard tests/guest/pt-truth/*)
	$(call guest_link,$(CC)) -lipt

# The stem of these rules is a kernel flavour, such as amd64 or 6.12-amd64, whose last word is the architecture.
guest_arch = $(lastword $(subst -, ,$1))
guest_parts = $(GUEST)/$1/vmlinuz $(GUEST)/$1/module/.built
guest_boot = KERNEL=$(GUEST)/$1 MODULES=$(GUEST)/$1/module LOG=$(GUEST)/$1/console.log ONLY='$(ONLY)' \
	tests/guest/boot $(call guest_arch,$1)

.PRECIOUS: $(GUEST)/%/vmlinuz $(GUEST)/%/headers/build $(GUEST)/%/sources/.unpacked
$(GUEST)/%/vmlinuz:
	tests/guest/fetch kernel $(call guest_arch,$*) $* $(@D)

$(GUEST)/%/headers/build:
	tests/guest/fetch headers $(call guest_arch,$*) $* $(@D)

# The drivers are the kernel's own, so they come from its source package and are not kept in this project.
$(GUEST)/%/sources/.unpacked: tests/guest/kernel-files
	tests/guest/fetch sources $(call guest_arch,$*) $* $(@D) $$(cat $<)
	@touch $@

# Both architectures are built from one source.
$(GUEST)/arm64/sources/.unpacked: $(GUEST)/amd64/sources/.unpacked
	mkdir -p $(@D) && cp -r $(<D)/. $(@D)

# An empty environment keeps our own variables, such as CC and CFLAGS, away from kbuild.
$(GUEST)/%/module/.built: $(wildcard tests/guest/module/*) $(GUEST)/%/sources/.unpacked | $(GUEST)/%/headers/build
	@mkdir -p $(@D) && cp -rup tests/guest/module/. $(GUEST)/$*/sources/* $(@D)
	env -i PATH="$$PATH" make -s -j$(JOBS) -C $| M=$(abspath $(@D)) CONFIG_DEBUG_INFO_BTF_MODULES= \
		$(if $(filter %arm64,$*),ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-) modules
	@touch $@

ifeq ($(shell uname -m),x86_64)
check-guest: $(TRACEFS) $(GUEST_TOOLS) $(call guest_parts,$(GUEST_FLAVOUR))
	@TRACEFS=$(TRACEFS) TOOLS='$(GUEST_TOOLS)' BUSYBOX=/bin/busybox ROOT=/ LEAVE_OUT='$(if $(ONLY),,$(GUEST_SLOW))' \
		$(call guest_boot,$(GUEST_FLAVOUR)) $(GUEST_SUITES:tests/%=%)

lint-guest: $(GUEST)/$(GUEST_FLAVOUR)/module/.built
	tests/guest/lint $(GUEST)/$(GUEST_FLAVOUR) $(GUEST_CFLAGS)
else
check-guest:
	@echo 'The guest runs the programs of an x86-64 host.'
	@echo 'guest: 0 passed, 0 failed, $(shell cat $(GUEST_SUITES) | grep -c ^test_) skipped'

lint-guest:
	@echo 'lint-guest: skipped, as it needs an x86-64 host'
endif

include tests/guest/arm64/rules.mk
