# shellcheck shell=bash
# profile.pb.gz in pprof.

test_top_names_the_hot_function_with_its_share() {
	profile cpu-clock:u hot=1500 cool=500
	go tool pprof -top -noinlines -symbolize=none mnt/profile.pb.gz | tee top
	local share name
	read -r _ share _ _ _ name < <(sed '1,/flat%/d' top)
	expect "the first function" "$name" = hot_loop
	expect_within "its share" "${share%%[.%]*}" 75 8
	note "hot_loop $share"
}

test_list_shows_the_source_and_the_program_is_the_main_file() {
	profile cpu-clock:u hot=200
	go tool pprof -list hot_loop mnt/profile.pb.gz | grep -E '[0-9]ms +[0-9]+:.*burn\(ms\);'
	go tool pprof -top mnt/profile.pb.gz >top
	grep -x 'File: workload' top
	grep -F 'burn (inline)' top
}

test_any_process_name_stays_text() {
	profile cpu-clock:u 'name=<b>"a&;b' hot=50 name=$'tab\tline\n\xff' cool=50
	go tool pprof -raw -symbolize=none mnt/profile.pb.gz | tee raw
	grep -F '<b>"a&' raw
	grep -F 'tab\x09line\x0a\xff' raw
}
