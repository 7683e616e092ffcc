# shellcheck shell=bash
# tracefs-run with Intel PT, on a private mount.

test_w_writes_a_trace_that_perf_decodes_by_name() {
	step_subject
	use_driver pt
	local play=play=$TRUTH/trace.pt
	tracefs-run -w run.data -c 'aux 16K; intel_pt//u' pt-subject cpu=1 "$play" "$play" cpu=2 "$play" 2>said
	expect_stepped_branches run.data 3
	! grep "warning: .*lost" said || fail "it warns of a whole trace"
}

test_lost_trace_is_warned_of() {
	use_driver pt
	tracefs-run -c 'aux 16K; backlog 1M; intel_pt//u' play -c 1 -l pt 0 2000 2>said
	expect_match "the warning" "$(<said)" 'warning: trace was lost .*-w FILE'
	tracefs-run -c 'mode overwrite; aux 16K; intel_pt//u' play -c 1 -l pt 0 100 2>said
	expect_match "the warning" "$(<said)" 'lost to mode overwrite'
	tracefs-run -c 'mode overwrite; aux 1M' play -c 1 -l pt 0 100 2>said
	! grep "warning: .*lost" said || fail "it warns of a ring that has not wrapped"
}
