# shellcheck shell=bash
# The files of contrib/examples, under systemd as PID 1. The guest boots with the line of fstab, moved to /at-boot.

EXAMPLES=/run/payload/bin

is_served() {
	[[ $(</proc/self/mounts) == *" $1 fuse.tracefs "* ]]
}

has_no_daemon() {
	! grep -qsx tracefs /proc/[0-9]*/comm
}

# A hang lasts until systemd's own time-out of 90 s.
expect_counting() {
	expect_match counters "$(timeout 40 cat "$1/counters")" 'page-faults'
}

# use_only FILE...: installs these units, and the fstab on the standard input.
use_only() {
	systemctl stop trace.automount trace.mount /at-boot 2>/dev/null || true
	await has_no_daemon
	rm -f /etc/systemd/system/trace.*
	cat >/etc/fstab
	(($# == 0)) || cp "$@" /etc/systemd/system
	systemctl daemon-reload
}

expect_mounts_on_demand() {
	systemctl start trace.automount
	! is_served /trace || fail "it is mounted before any use"
	expect_counting /trace
	systemctl stop trace.mount
	await has_no_daemon
	expect_counting /trace
	systemctl stop trace.automount trace.mount
	await has_no_daemon
}

test_fstab_mounts_at_boot() {
	expect "the first process" "$(</proc/1/comm)" = systemd
	await is_served /at-boot
	expect_counting /at-boot
	systemctl stop /at-boot
	await has_no_daemon
}

test_the_unit_starts_reloads_restarts_and_stops() {
	use_only "$EXAMPLES/trace.mount" </dev/null
	systemctl start trace.mount
	expect_counting /trace
	mkdir /trace/instances/kept
	systemctl reload trace.mount
	[[ -d /trace/instances/kept ]] || fail "a reload lost the instance"
	systemctl restart trace.mount
	expect_counting /trace
	[[ ! -d /trace/instances/kept ]] || fail "a restart kept the daemon"
	systemctl stop trace.mount
	await has_no_daemon
	expect "the unit's result" "$(systemctl show -P Result trace.mount)" = success
}

test_the_automount_unit_mounts_on_demand() {
	use_only "$EXAMPLES"/trace.{mount,automount} </dev/null
	expect_mounts_on_demand
}

test_fstab_mounts_on_demand() {
	sed 's/,nofail/&,x-systemd.automount,nosymfollow/' "$EXAMPLES/fstab" | use_only
	expect_mounts_on_demand
}

test_a_daemon_that_is_told_to_end_leaves_the_automount_ready() {
	local daemon
	use_only "$EXAMPLES"/trace.{mount,automount} </dev/null
	systemctl start trace.automount
	expect_counting /trace
	daemon=$(busybox pidof tracefs)
	kill -TERM "$daemon"
	await test ! -d "/proc/$daemon"
	expect_counting /trace
}
