# shellcheck shell=bash
# The AUX ring, with the arm64 builds of the kernel and the daemon.

test_spe_bin_is_exact_across_many_wraps() {
	mount_with_tracer spe 'aux 32K; arm_spe//'
	follow cpu1/spe.bin got
	play -c 1 spe 0 30000
	control stop
	wait "$READER"
	play -p spe 0 30000 | cmp - got
}
