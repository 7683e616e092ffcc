# Turns sorted "METRIC SIDE NUMBER" lines into a table of medians, ranges and ratios.
function median(metric, side,    n) {
	n = runs[metric, side]
	return (seen[metric, side, int((n + 1) / 2)] + seen[metric, side, int(n / 2) + 1]) / 2
}

function spread(metric, side) {
	if (!runs[metric, side])
		return "-"
	return sprintf("%.4g (%.4g to %.4g)", median(metric, side), seen[metric, side, 1],
		seen[metric, side, runs[metric, side]])
}

$1 != metrics[count] { metrics[++count] = $1 }
{ seen[$1, $2, ++runs[$1, $2]] = $3 }

END {
	format = "  %-30s %-32s %-32s %s\n"
	printf format, "metric", "tracefs: median (range)", "peer: median (range)", "ratio"
	for (i = 1; i <= count; i++) {
		name = metrics[i]
		peer = median(name, "peer")
		ratio = peer && runs[name, "ours"] ? sprintf("%.3g", median(name, "ours") / peer) : "-"
		printf format, name, spread(name, "ours"), spread(name, "peer"), ratio
	}
}
