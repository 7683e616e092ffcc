# mount(8) looks for the daemon in /usr/local/sbin, /usr/local/bin, /usr/sbin and /usr/bin. It goes in bin because
# ordinary users run it too.
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/tracefs
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
TRACEFS ?= $(BUILD)/tracefs
MAN_PAGES := $(wildcard man/*.[1-8])
EXAMPLES := $(wildcard contrib/examples/*)

# tracefs-run looks for the daemon beside itself, so the two are built and installed together.
$(BUILD)/tracefs: | $(BUILD)/tracefs-run

$(BUILD)/tracefs-run: $(patsubst %.c,$(BUILD)/%.o,$(wildcard contrib/run/*.c))
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ -lm

.PHONY: install uninstall deb demo run-demo
install: $(TRACEFS)
	install -D -m 755 $(TRACEFS) "$(DESTDIR)$(BINDIR)/tracefs"
	install -D -m 755 $(TRACEFS)-run "$(DESTDIR)$(BINDIR)/tracefs-run"
	for page in $(MAN_PAGES); do \
		install -D -m 644 $$page "$(DESTDIR)$(MANDIR)/man$${page##*.}/$${page##*/}" || exit; \
	done
	install -D -m 644 contrib/completion.bash "$(DESTDIR)$(COMPLETIONDIR)/tracefs-run"
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)/examples" $(EXAMPLES)

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/tracefs" "$(DESTDIR)$(BINDIR)/tracefs-run" "$(DESTDIR)$(COMPLETIONDIR)/tracefs-run"
	for page in $(notdir $(MAN_PAGES)); do rm -f "$(DESTDIR)$(MANDIR)/man$${page##*.}/$$page" || exit; done
	for file in $(notdir $(EXAMPLES)); do rm -f "$(DESTDIR)$(DOCDIR)/examples/$$file" || exit; done
	for dir in "$(DESTDIR)$(DOCDIR)/examples" "$(DESTDIR)$(DOCDIR)"; do \
		[ ! -d "$$dir" ] || rmdir --ignore-fail-on-non-empty "$$dir" || exit; \
	done

# Needs dpkg-dev, and no root. The package is left in $(BUILD).
deb: $(TRACEFS)
	rm -rf $(BUILD)/deb
	umask 022 && $(MAKE) install PREFIX=/usr DESTDIR=$(abspath $(BUILD))/deb/debian/tracefs
	contrib/make-deb $(BUILD)/deb $(VERSION) $(BUILD)

# The build is a second make, so that it cannot begin before the packages are there.
demo:
	contrib/install-deps demo
	$(MAKE) -j$$(nproc) run-demo

run-demo: $(TRACEFS) $(BUILD)/tests/tools/workload
	contrib/demo $^ $(BUILD)/flame.svg
