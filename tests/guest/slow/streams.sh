# shellcheck shell=bash
# Too slow under emulation for every run.

test_the_stream_is_exact_when_the_head_passes_4_gib() {
	local units=67000
	mount_with_tracer pt 'cpus 3; aux 4M; backlog 16M; intel_pt//u'
	follow cpu3/pt.bin differences cmp - <(play -p pt-bulk 0 "$units")
	play -c 3 pt-bulk 0 "$units"
	control stop
	wait "$READER"
	expect_field cpu3/stats aux_head -eq $((units * 65000))
	expect_field cpu3/stats complete -eq 1
}
