# shellcheck shell=bash
# Runs suites. A suite is a file of functions named test_*. Each runs under "set -e" in a process group and an empty
# folder of its own, and its output is shown only if it fails.

SKIPPED=77

fail() {
	echo "$*" >&2
	exit 1
}

skip() {
	echo "$*" >"$TEST_DIR/skip"
	exit "$SKIPPED"
}

# A measurement, shown beside the test's result.
note() {
	echo -n " [$*]" >>"$TEST_DIR/notes"
}

# expect WHAT ACTUAL OPERATOR EXPECTED, with an operator of test(1)
expect() {
	test "$2" "$3" "$4" || fail "$1: got '$2', expected $3 '$4'"
}

# expect_match WHAT TEXT REGEX
expect_match() {
	[[ $2 =~ $3 ]] || fail "$1: /$3/ is not in: $2"
}

# expect_within WHAT ACTUAL EXPECTED PERCENT
expect_within() {
	[[ $2 =~ ^[0-9]+$ ]] || fail "$1: got '$2', expected about $3"
	(($2 * 100 >= $3 * (100 - $4) && $2 * 100 <= $3 * (100 + $4))) || fail "$1: got $2, expected $3 within $4%"
}

# expect_same_lines EXPECTED_FILE ACTUAL_FILE
expect_same_lines() {
	[[ -s $1 ]] || fail "$1 is empty, so it proves nothing"
	cmp -s "$1" "$2" || fail "$(wc -l "$1" "$2" && diff "$1" "$2" | head -20)"
}

# Sleeps without starting a process, which is slow under emulation.
nap() {
	read -r -t "$1" -u "$NEVER_READY" || true
}

# Repeats a command until it succeeds.
await() {
	local deadline=$((SECONDS + 30))
	until "$@"; do
		((SECONDS < deadline)) || fail "timed out waiting for: $*"
		nap 0.02
	done
}

# Hooks, which a caller may replace. The first two run in the test's own shell, and the last after it has gone.
after_pass() { :; }
after_failure() { :; }
after_each() { :; }

# Only the test's own shell fails on an error; a command substitution need not.
report_error() {
	((BASH_SUBSHELL > TEST_DEPTH)) || echo "${BASH_SOURCE[1]##*/}:${BASH_LINENO[0]}: status $1 from: $2" >&2
}

test_body() {
	TEST_DEPTH=$BASH_SUBSHELL
	set +m -eE -o pipefail
	trap 'report_error "$?" "$BASH_COMMAND"' ERR
	trap '(($? == 0 || $? == SKIPPED)) || after_failure' EXIT
	cd "$TEST_DIR" || exit
	# shellcheck source=/dev/null
	. "$1"
	"${@:2}"
	after_pass
}

# run_with_deadline SUITE TEST
run_with_deadline() {
	local body timer first status
	set -m
	test_body "$@" </dev/null &
	body=$!
	nap "${TEST_TIMEOUT:-120}" &
	timer=$!
	set +m
	wait -n -p first "$body" "$timer"
	status=$?
	if [[ $first == "$timer" ]]; then
		echo "timed out"
		status=1
	fi
	{
		kill -KILL -- "-$body" "$timer"
		wait "$body" "$timer"
	} 2>/dev/null
	return "$status"
}

# run_test SUITE TEST
run_test() {
	local status start began=$SECONDS name=${1##*/}
	name=${name%.sh}/${2#test_}
	[[ $name == *${ONLY:-}* ]] || return
	for start in ${LEAVE_OUT:-}; do
		[[ $name != "$start"* ]] || return
	done
	TEST_DIR=$RUN_DIR/$2
	mkdir -m 755 "$TEST_DIR"
	: >"$TEST_DIR/notes"
	run_with_deadline "$@" >"$RUN_DIR/log" 2>&1
	status=$?
	detach_mounts
	after_each >>"$RUN_DIR/log" 2>&1 || status=1
	if ((status == 0)); then
		passed=$((passed + 1))
		echo "ok   $name ($((SECONDS - began)) s)$(<"$TEST_DIR/notes")"
	elif ((status == SKIPPED)); then
		skipped=$((skipped + 1))
		echo "skip $name: $(<"$TEST_DIR/skip")"
	else
		failed=$((failed + 1))
		echo "FAIL $name"
		tail -n 80 "$RUN_DIR/log" | sed 's/^/     /'
	fi
	rm -rf --one-file-system "$TEST_DIR"
}

detach_mounts() {
	local dir
	while read -r _ dir _; do
		[[ $dir != "$TEST_DIR"/* ]] || fusermount3 -uz "$dir"
	done </proc/self/mounts
}

# run_suites LABEL SUITE...
run_suites() {
	local label=$1 suite test passed=0 failed=0 skipped=0
	shift
	RUN_DIR=$(mktemp -d)
	chmod 755 "$RUN_DIR"
	mkfifo "$RUN_DIR/never"
	exec {NEVER_READY}<>"$RUN_DIR/never"
	for suite; do
		while read -r test; do
			run_test "$PWD/$suite" "$test"
		done < <(sed -n 's/^\(test_[a-z0-9_]*\)() {$/\1/p' "$suite")
	done
	rm -rf --one-file-system "$RUN_DIR"
	if ((passed + failed + skipped == 0)); then
		echo "FAIL no test matches '${ONLY:-}'"
		failed=1
	fi
	echo "$label: $passed passed, $failed failed, $skipped skipped"
	((failed == 0))
}
