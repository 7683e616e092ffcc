# shellcheck shell=bash
# "make check-hardware", as far as the test PMU can stand in.

test_the_hardware_checks_pass_on_pt_and_spe_and_skip_the_rest() {
	use_driver pt,spe
	/run/payload/tests/hardware/run | tee results
	expect "the summary" "$(tail -n 1 results)" = 'hardware: 4 passed, 0 failed, 3 skipped'
}
