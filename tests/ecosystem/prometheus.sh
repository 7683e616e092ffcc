# shellcheck shell=bash
# metrics.prom and the files in contrib/examples, in promtool, node_exporter and Prometheus.

EXAMPLES=$SOURCE/contrib/examples
EVENT=syscalls:sys_enter_io_cancel

# answers QUERY VALUE
answers() {
	[ "$(curl -sS --noproxy '*' --data-urlencode "query=$1" http://127.0.0.1:9090/api/v1/query |
		jq -r '.data.result[0].value[1]')" = "$2" ]
}

# machine PORT STEP...: a mount that has counted that workload, and its unprivileged exporter.
machine() {
	mount_at "$1" readers=nogroup
	(echo "target self; $EVENT" >"$1/control" && exec workload "${@:2}")
	# shellcheck source=/dev/null
	. "$EXAMPLES/prometheus-node-exporter"
	setpriv --reuid nobody --regid nogroup --clear-groups prometheus-node-exporter "${ARGS/\/trace/$PWD/$1}" \
		--collector.disable-defaults --collector.textfile "--web.listen-address=127.0.0.1:$1" &
}

test_promtool_accepts_the_metrics() {
	profile cpu-clock,page-faults hot=10
	mkdir 'mnt/instances/<b>"a&;b'
	echo faults,faults >'mnt/instances/<b>"a&;b/control'
	grep -F 'set="<b>\"a&;b"' mnt/metrics.prom
	promtool check metrics <mnt/metrics.prom
}

test_the_rules_give_ipc_and_report_loss() {
	promtool check config "$EXAMPLES/prometheus.yml"
	promtool check rules "$EXAMPLES/tracefs-rules.yml"
	promtool test rules "$SOURCE/tests/ecosystem/rule-cases.yml"
}

test_one_query_sums_the_exact_counts_of_two_mounts() {
	machine 9101 cpu=0 calls=1000 cpu=1 calls=234
	machine 9102 cpu=1 calls=4321
	cp "$EXAMPLES/tracefs-rules.yml" .
	sed 's/"localhost:9100"/"127.0.0.1:9101", "127.0.0.1:9102"/; s/15s/1s/' "$EXAMPLES/prometheus.yml" >prometheus.yml
	prometheus --config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:9090 &
	await answers "sum(tracefs_event_total{event=\"$EVENT\"})" 5555
	answers 'sum(tracefs_event_total{cpu="1"})' 4555
	answers 'sum(node_textfile_scrape_error)' 0
}
