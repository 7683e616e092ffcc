# Reads a `gaps` table and then the output of tools/stamps.c, and prints where they disagree about `stream` on `cpu`.
function complain(text) {
	print text
	wrong = 1
}

FILENAME == ARGV[1] {
	if ($2 == cpu && $3 == stream) {
		offset[++rows] = $4
		if ($6 == "aux_truncated" && stops[$4]++ == 1)
			complain("the stop at " $4 " has more than one row")
	}
	next
}

$1 == "jump" {
	found = 0
	for (row = 1; row <= rows; row++)
		found += offset[row] >= $2 && offset[row] <= $3
	if ($4 < 0)
		complain("the numbers step back by " (-$4) " at " $3)
	else if (!found)
		complain($4 " units are missing between " $2 " and " $3 ", and gaps has no row there")
}

END {
	exit wrong
}
