# awk -F '\t' -v what=calls|instructions -v runs=N -f compare.awk FUNCTIONS OURS
#
# FUNCTIONS is log-program's truth for one run, and OURS has "COUNT SYMBOL DSO" lines. Prints each function whose counts
# differ, and last how many agree. Functions that share a name, as aliases and overloads do, are added up together.
# So are a function and its cold part.
function group(name) {
	while (name in joined)
		name = joined[name]
	return name
}

NR == FNR {
	gsub(/\.cold(\.[0-9]+)?/, "")
	for (i = 4; i <= NF; i++)
		if (group($3 " " $i) != group($3 " " $4))
			joined[group($3 " " $i)] = group($3 " " $4)
	named[$3 " " $4] += runs * (what == "calls" ? $1 : $2)
	next
}

{
	sub(/.*\//, "", $3)
	ours[group($3 " " $2)] += $1
}

END {
	for (name in named)
		truth[group(name)] += named[name]
	for (name in truth) {
		if (truth[name] == ours[name])
			agree++
		else
			printf "%s: %d %s, and should be %d\n", name, ours[name], what, truth[name]
	}
	printf "%d agree\n", agree
}
