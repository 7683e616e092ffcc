# shellcheck shell=bash
# "make check-hardware", as far as the models can stand in.

# expect_qualified VARIANT
expect_qualified() {
	use_driver "$1"
	/run/payload/tests/hardware/run | tee results
	expect "the summary" "$(tail -n 1 results)" = 'hardware: 4 passed, 0 failed, 8 skipped'
}

test_the_hardware_checks_pass_on_pt_and_skip_the_rest() {
	expect_qualified pt
}

test_the_hardware_checks_pass_on_spe_and_skip_the_rest() {
	expect_qualified spe
}
