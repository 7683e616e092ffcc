# mount(8) looks for the daemon in /usr/local/sbin, /usr/local/bin, /usr/sbin and /usr/bin. It goes in bin because
# ordinary users run it too.
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
TRACEFS ?= $(BUILD)/tracefs
MAN_PAGES := $(wildcard man/*.[1-8])

.PHONY: install demo run-demo
install: $(TRACEFS)
	install -D -m 755 $(TRACEFS) "$(DESTDIR)$(BINDIR)/tracefs"
	install -D -m 755 contrib/tracefs-run "$(DESTDIR)$(BINDIR)/tracefs-run"
	for page in $(MAN_PAGES); do \
		install -D -m 644 $$page "$(DESTDIR)$(MANDIR)/man$${page##*.}/$${page##*/}" || exit; \
	done

# The build is a second make, so that it cannot begin before the packages are there.
demo:
	contrib/install-deps demo
	$(MAKE) -j$$(nproc) run-demo

run-demo: $(TRACEFS) $(BUILD)/tests/tools/workload
	contrib/demo $^
