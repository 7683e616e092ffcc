# shellcheck shell=bash
# Drives a mount, which is always the folder "t" in the test's own folder.

# A command that the daemon is started through, such as strace or setpriv.
LAUNCHER=()

# mount_tracefs [OPTIONS]
mount_tracefs() {
	[[ -d t ]] || mkdir t
	"${LAUNCHER[@]}" "${TRACEFS:-tracefs}" -f none "$PWD/t" ${1:+-o "$1"} &
	DAEMON=$!
	await is_mounted
}

is_mounted() {
	[[ -d /proc/$DAEMON ]] || fail "the daemon has exited"
	[[ $(</proc/self/mounts) == *" $PWD/t "* ]]
}

# A crash at any time fails the test here.
unmount_tracefs() {
	fusermount3 -u t
	wait "$DAEMON" || fail "the daemon exited with status $?"
	DAEMON=
}

after_pass() {
	[[ -z ${DAEMON:-} ]] || unmount_tracefs
}

after_failure() {
	[[ -z ${DAEMON:-} ]] || kill -CONT "$DAEMON"
	(cd "$TEST_DIR/t" && timeout 5 tail -n 12 error_log gaps && timeout 5 paste -s stats) 2>/dev/null
}

# control COMMANDS [FOLDER]
control() {
	echo "$1" >"t/${2:-.}/control" || fail "refused: $1"
}

# refused COMMANDS STRERROR
refused() {
	if { echo "$1" >t/control; } 2>refusal; then
		fail "accepted: $1"
	fi
	expect_match "the error for '$1'" "$(<refusal)" "$2"
}

expect_logged() {
	expect_match error_log "$(<t/error_log)" "$1"
}

# field FILE ROW [COLUMN]: from the first row that starts with ROW. COLUMN counts from 0, and defaults to 1.
field() {
	local row
	while read -r -a row; do
		if [[ ${row[0]} == "$2" ]]; then
			echo "${row[${3:-1}]}"
			return
		fi
	done <<<"$(<"t/$1")"
}

# field_is FILE ROW OPERATOR VALUE
field_is() {
	test "$(field "$1" "$2")" "$3" "$4"
}

# expect_field FILE ROW OPERATOR VALUE
expect_field() {
	expect "$2 in $1" "$(field "$1" "$2")" "$3" "$4"
}

# follow STREAM OUTPUT [COMMAND...]: copies a stream in the background, and leaves the process id in READER.
# The stream is open by the time this returns.
follow() {
	local stream=$1 output=$2 descriptor
	shift 2
	exec {descriptor}<"t/$stream"
	"${@:-cat}" <&"$descriptor" >"$output" &
	# shellcheck disable=SC2034
	READER=$!
	exec {descriptor}<&-
}

# size_is FILE OPERATOR BYTES
size_is() {
	test "$(stat -c %s "$1")" "$2" "$3"
}

# A thread may end between the listing and the reading, and then the caller asks again.
is_daemon_frozen() {
	local stat line
	for stat in "/proc/$DAEMON"/task/*/stat; do
		read -r line 2>/dev/null <"$stat" || return
		[[ $line == *') T '* || $line == *'(iou-'* ]] || return
	done
}

# Until it gets SIGCONT.
freeze_daemon() {
	kill -STOP "$DAEMON"
	await is_daemon_frozen
}
