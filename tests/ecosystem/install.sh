# shellcheck shell=bash
# The package and `make install`, each on overlays that vanish with the test's mount namespace.

# on_overlays FUNCTION
on_overlays() {
	export -f "${1?}" cover_system main_job expect fail
	unshare --mount bash -exo pipefail -c "cover_system; $1"
}

cover_system() {
	local dir
	mkdir layers
	mount -t tmpfs tmpfs layers
	for dir in usr etc var; do
		mkdir "layers/$dir" "layers/$dir.work"
		mount -t overlay overlay "/$dir" -o "lowerdir=/$dir,upperdir=$PWD/layers/$dir,workdir=$PWD/layers/$dir.work"
	done
	cp "$(command -v workload)" .
}

# main_job PREFIX
main_job() {
	mount -t tmpfs tmpfs "$SOURCE"
	PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
	expect "the daemon" "$(command -v tracefs)" = "$1/bin/tracefs"
	mkdir trace
	mount -t fuse.tracefs none trace
	(echo 'target self; stack fp; sample syscalls:sys_enter_io_cancel' >trace/control &&
		exec ./workload cpu=0 calls=123)
	echo stop >trace/control
	expect count "$(awk 'NR == 2 { print $2 }' trace/cpu0/counters)" -eq 123
	expect samples "$(perf script -i - -F event <trace/cpu0/perf.data | grep -c io_cancel)" -eq 123
	grep -q walk_steps trace/flame.svg
	tracefs-run -m trace -c page-faults true
	umount trace

	# Package managers may be set to leave out /usr/share/doc, so the caller kept the examples.
	cp examples/tracefs.conf /etc/
	sed "s| /trace | $PWD/trace |" examples/fstab >>/etc/fstab
	mount "$PWD/trace"
	grep -q '^page-faults ' trace/counters
	umount trace
}

from_the_package() {
	dpkg --install "$DEB"
	main_job /usr
	dpkg --purge tracefs
	[ ! -e /usr/bin/tracefs ]
}

from_a_clone() {
	make -C clone install
	rm -rf clone
	main_job /usr/local
}

test_lintian_finds_no_error() {
	lintian --fail-on error "$DEB"
}

test_systemd_accepts_the_mount_unit() {
	expect complaints "$(systemd-analyze verify --man=no "$SOURCE/contrib/examples/trace.mount" 2>&1)" = ''
}

test_the_package_does_the_main_job() {
	cp -r "$SOURCE/contrib/examples" .
	on_overlays from_the_package
}

test_a_clone_does_the_main_job_once_it_is_gone() {
	git -C "$SOURCE" rev-parse HEAD || skip "the sources are not a git checkout"
	git clone -q "$SOURCE" clone
	cp -r clone/contrib/examples .
	make -s -C clone -j"$(nproc)"
	on_overlays from_a_clone
}
