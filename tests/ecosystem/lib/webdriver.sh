# shellcheck shell=bash
# Chromium, through WebDriver.

# driver PATH [JSON]: prints the answer's value.
driver() {
	curl -sS --noproxy '*' --fail-with-body ${2:+--json "$2"} "http://127.0.0.1:9515${session-}$1" | jq -r .value
}

# open_browser WIDTH,HEIGHT
open_browser() {
	local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
		--disable-component-update --disable-sync "--window-size=$1" "--user-data-dir=$PWD/chromium")
	[ "$(id -u)" -ne 0 ] || flags+=(--no-sandbox)
	# Chromium makes a socket in TMPDIR, so that path must be short.
	HOME=$PWD TMPDIR=$RUN_DIR chromedriver --port=9515 &
	await driver /status
	session=/session/$(driver /session "$(printf '%s\n' "${flags[@]}" | jq -Rn --arg binary "$(command -v chromium)" \
		'{capabilities: {alwaysMatch: {"goog:chromeOptions": {$binary, args: [inputs]}}}}')" | jq -r .sessionId)
}

visit() {
	driver /url "{\"url\": \"$1\"}"
}

# Prints the value of a JavaScript expression, which may use `await`.
evaluate() {
	driver /execute/sync "$(jq -n --arg script "return (async () => $1)()" '{$script, args: []}')"
}

holds() {
	[ "$(evaluate "!!($1)")" = true ]
}

# The console's warnings and errors since the last call, but for files that could not be fetched.
complaints() {
	driver /se/log '{"type": "browser"}' | jq -r '.[] | select(.source != "network").message'
}

screenshot() {
	driver /screenshot | base64 -d >"$SCREENSHOTS/$1.png"
}
