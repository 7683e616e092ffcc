# shellcheck shell=bash
# tracefs-run with hardware events, on a private mount. An instruction takes 8 cycles, and a cycle 1 ns.

# said KEY: its value, times the factor if there is one
said() {
	awk -v key="$1" -v factor="${2:-1}" '$1 == key { printf "%.0f", $2 * factor }' said
}

# The count includes the kernel's work, which varies by about a million instructions. So the loop is long.
test_counts_and_times_a_known_loop() {
	tracefs-run -r 2 spin 200000000 1 </dev/null >/dev/null 2>said
	expect_within instructions "$(said instructions)" 200000000 3
	expect_within "ipc, in thousandths" "$(said ipc 1000)" 125 2
	expect_within "user time, in ms" "$(said user_seconds 1000)" 1600 5
	! grep warning said || fail "it warns of exact counts"
	note "$(said instructions) instructions"
}

test_multiplexed_counts_are_called_estimates() {
	tracefs-run -c "cpus any; count $(printf 'cpu/event=0x8,name=n%d/ ' {1..12})" spin 20000000 1 </dev/null >/dev/null 2>said
	expect_match "the warning" "$(<said)" '12 of the values are estimates'
}

test_w_samples_cycles_and_names_the_hot_function() {
	tracefs-run -w run.data spin 50000000 1 </dev/null >/dev/null 2>said
	expect_match "the report's first row" "$(grep -A 1 self_percent said)" ' hot_loop '
	mkdir r
	tracefs run.data r
	expect_match "the file's samples" "$(grep -m 1 hot_loop r/samples)" cycles
	umount r
}
