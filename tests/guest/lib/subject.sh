# shellcheck shell=bash
# Runs pt-subject, and compares what perf decodes with the path that was single-stepped.

# Leaves the files of pt-truth in the folder TRUTH. The first test to ask does the stepping.
step_subject() {
	TRUTH=$RUN_DIR/truth
	# Sharing a CPU saves two wake-ups of a virtual CPU at every step.
	[[ -s $TRUTH/maps ]] || taskset -c 0 pt-truth -p 128 "$TRUTH" pt-subject walk
}

# stepped_branches [REPEATS [FROM_OFFSET]]: "from to" lines, for a decoder that has the repeated trace from that offset
stepped_branches() {
	awk -v repeats="${1:-1}" -v start="${2:-0}" -v size="$(stat -c %s "$TRUTH/trace.pt")" '
		{ branch[NR] = $1 " " $2; psb[NR] = $4 }
		END {
			for (pass = 0; pass < repeats; pass++)
				for (i = 1; i <= NR; i++)
					if (pass * size + psb[i] >= start)
						print branch[i]
		}' "$TRUTH/branches"
}

# decode_branches INPUT: "from to" lines. Starts and ends of tracing are left out; a decoder's error is kept.
decode_branches() {
	perf script -i "$1" --itrace=be -F ip,addr |
		awk 'NF != 3 || $2 != "=>" { print; next } $1 != "0" && $3 != "0" { print $1, $3 }'
}

# start_waiting COMMAND...: returns when the command is at its first wait, and leaves its process id in SUBJECT.
start_waiting() {
	rm -f to-subject from-subject
	mkfifo to-subject from-subject
	"$@" <to-subject >from-subject &
	SUBJECT=$!
	exec {TO_SUBJECT}>to-subject {FROM_SUBJECT}<from-subject
	read -r -u "$FROM_SUBJECT"
}

start_subject() {
	start_waiting setarch -R pt-subject "$@"
}

# Returns when the subject is at its next wait, or has exited.
resume_subject() {
	echo >&"$TO_SUBJECT"
	read -r -u "$FROM_SUBJECT" || wait "$SUBJECT"
}

# expect_stepped_branches INPUT [REPEATS [FROM_OFFSET]]
expect_stepped_branches() {
	decode_branches "$1" >decoded
	stepped_branches "${@:2}" >expected
	expect_same_lines expected decoded
}
