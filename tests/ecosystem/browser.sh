# shellcheck shell=bash
# flame.svg in Chromium, with a real pointer and keys, through WebDriver.

# shellcheck source=tests/ecosystem/lib/webdriver.sh
. "$SOURCE/tests/ecosystem/lib/webdriver.sh"

open_graph() {
	cp mnt/flame.svg .
	open_browser 1240,640
	visit "file://$PWD/flame.svg"
}

frame() {
	echo "document.querySelector('[data-name=\"$1\"] rect')"
}

width_of() {
	evaluate "Math.round($(frame "$1").getBoundingClientRect().width)"
}

text_of() {
	evaluate "document.getElementById('$1').textContent"
}

# point_at ELEMENT [click]
point_at() {
	driver /actions "$(evaluate "$1" | jq --arg click "${2-}" '{actions: [{type: "pointer", id: "mouse", actions:
		([{type: "pointerMove", origin: ., x: 0, y: 0}] +
		if $click == "" then [] else [{type: ("pointerDown", "pointerUp"), button: 0}] end)}]}')"
}

# The share of the stacks that hold that frame, as the graph prints it.
share_of() {
	awk -v name="$1" '{ all += $NF } $0 ~ ";" name "[; ]" { n += $NF } END { printf "%.2f%%", 100 * n / all }' mnt/folded
}

test_hover_click_and_search_work() {
	profile cpu-clock hot=600 cool=200 calls=200000
	open_graph
	local whole before
	whole=$(width_of all) before=$(width_of cool_loop)
	expect_match title "$(text_of title)" '^cpu-clock: .* over [0-9.]+ s$'
	expect "kernel frames" "$(evaluate "document.querySelectorAll('.kernel').length")" -gt 0

	point_at "$(frame hot_loop)"
	expect_match hover "$(text_of details)" "^hot_loop .*$(share_of hot_loop)"
	screenshot hover

	point_at "$(frame cool_loop)" click
	expect "the zoomed frame" "$(width_of cool_loop)" -eq "$whole"
	expect "its sibling" "$(width_of hot_loop)" -eq 0
	screenshot zoom
	point_at "document.getElementById('reset')" click
	expect "the frame after a reset" "$(width_of cool_loop)" -eq "$before"

	point_at "document.getElementById('search')" click
	driver /alert/text '{"text": "^cool_"}'
	driver /alert/accept '{}'
	expect search "$(text_of matched)" = "Matched: $(share_of cool_loop)"
	expect "its colour" "$(evaluate "getComputedStyle($(frame cool_loop)).fill")" = 'rgb(214, 92, 255)'
	screenshot search
}

test_markup_in_a_name_is_shown_as_text() {
	profile cpu-clock:u 'name=<b>"a&;b' hot=100 name=$'tab\tline\n\xff' cool=100
	open_graph
	point_at "document.querySelector('[data-name^=\"<b>\"] rect')" click
	expect_match hover "$(text_of details)" '^<b>"a&'
	expect "elements from the name" "$(evaluate "document.querySelectorAll('b, parsererror').length")" -eq 0
	point_at "document.getElementById('reset')" click
	screenshot names
}

test_an_empty_graph_shows_the_command_to_write() {
	mount_at mnt
	open_graph
	expect_match advice "$(evaluate document.documentElement.textContent)" "echo '.*sample.*' > control"
	screenshot empty
}
