# shellcheck shell=bash
# The tables in DuckDB, read by their paths.
# fetch: duckdb conda duckdb-cli

sql() {
	"$FETCHED/duckdb/bin/duckdb" -noheader -list -c "$1"
}

test_counts_every_row_of_frozen_and_live_tables() {
	needs_fetched duckdb
	profile cpu-clock:u hot=300 cool=100
	mkdir mnt/snapshots/s
	local table
	for table in mnt/{snapshots/s/,}{samples,report,where/last=1h/samples}; do
		expect "the rows of $table" "$(sql "select count(*) from read_csv('$table')")" = \
			"$(awk 'END { print NR - 1 }' "$table")"
	done
	expect "the hottest function" "$(sql "select mode(symbol) from read_csv('mnt/snapshots/s/samples')")" = \
		"$(awk -F '\t' 'NR == 2 { print $6 }' mnt/snapshots/s/report)"
}

test_the_manuals_recipe_names_the_hot_function() {
	needs_fetched duckdb
	mount_at mnt
	printf '#!/bin/sh\nexec workload hot=100\n' >job
	chmod +x job
	sed -n '/^\.SS SQL$/,/^\.EE/p' "$SOURCE/man/tracefs-examples.7" |
		sed -e '1,/^\.EX/d; $d' -e 's/\\-/-/g; s/\\(aq/\x27/g; s/\\e/\\/g; s|/trace/|mnt/|' >recipe
	PATH=$FETCHED/duckdb/bin:$PATH bash -eu recipe | tee printed
	grep -w hot_loop printed
}
