# Adds up pack-log's counts by function. Its input is those counts and log-program's symbols, sorted by address.
function finish() {
	if (instructions)
		printf "%d\t%d\t%s%s\n", calls, instructions, file, names
	calls = instructions = 0
	names = ""
}

$2 == "0symbol" {
	if ($1 != start) {
		finish()
		end = start = $1
	}
	end = $1 + $3 > end ? $1 + $3 : end
	file = $4
	sub(/^[^ ]* [^ ]* [^ ]* [^ ]* /, "")
	names = names "\t" $0
	next
}

$1 >= end { next }
$2 == "ran" { instructions += $3 }
# However a function's first instruction is reached, that is a call, unless by a loop of its own. A .cold part is no
# function of its own.
$2 == "call" && ($1 != start || names ~ /\.cold/) { calls += $3 }
$1 != start || names ~ /\.cold/ { next }
$2 == "ran" { calls += $3 }
$2 == "jump" && $4 >= start && $4 < end { calls -= $3 }

END { finish() }
