# Adds up pack-log's counts by function. Its input is those counts and log-program's symbols, sorted by address.
$2 == "0symbol" {
	if ($1 != start) {
		end = start = $1
		file[++n] = $4
	}
	end = $1 + $3 > end ? $1 + $3 : end
	sub(/^[^ ]* [^ ]* [^ ]* [^ ]* /, "")
	names[n] = names[n] "\t" $0
	next
}

$1 >= end { next }
$2 == "ran" { instructions[n] += $3 }
names[n] ~ /\.cold/ { next }
$2 == "ran" { in_named_code[$1] = 1 }
$2 == "call" { calls[n] += $3 }
$2 ~ /jump/ && ($4 < start || $4 >= end) {
	if ($1 == start)
		calls[n] += $3
	else if ($2 == "jump")
		side_entries[n, $4] += $3
}

END {
	for (entry in side_entries) {
		split(entry, part, SUBSEP)
		if (part[2] in in_named_code)
			calls[part[1]] += side_entries[entry]
	}
	for (i = 1; i <= n; i++)
		if (instructions[i])
			printf "%d\t%d\t%s%s\n", calls[i], instructions[i], file[i], names[i]
}
