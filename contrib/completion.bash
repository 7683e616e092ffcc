# shellcheck shell=bash
# Completion for tracefs-run(1), loaded by bash-completion.

_tracefs_run_mounts() {
	local dir
	while read -r _ dir _; do
		printf -v dir %b "${dir//\\/\\0}"
		[ ! -d "$dir/instances" ] || echo "$dir"
	done < <(grep -F ' fuse.tracefs ' /proc/self/mounts)
}

# _tracefs_run_names MOUNT TEXT: what may follow the text, which is the start of a command. The mount's README has
# each command's usage, such as "cpus LIST|all|any", where the words in small letters stand for themselves.
_tracefs_run_names() {
	[[ $1 ]] || return
	TEXT=$2 awk '
		BEGIN { words = split(tolower(ENVIRON["TEXT"]), typed, " "); events = 1 }
		FILENAME ~ /README$/ && listing && sub(/^  [* ] /, "") {
			if (!words) print $1
			if ($1 != typed[1]) next
			events = /EVENT/
			# An alternative may have an argument of its own, as in "all|pid N|self".
			if ($2 ~ /^[a-z]+[|]/) gsub(/ [A-Z][^|]*[|]/, "|")
			for (n = words == 1 ? split($2, choices, /[][|,]/) : 0; n; n--)
				if (choices[n] ~ /^[a-z]+$/) print choices[n]
		}
		/^Commands end/ { listing = 1 }
		FILENAME !~ /README$/ && FNR > 1 && events { print $1 }' "$1/README" "$1/available_events" 2>/dev/null
}

# _tracefs_run_commands MOUNT WORD: completes the last command, setting or event in the word.
_tracefs_run_commands() {
	local word=${2#[\"\']} replaced
	local last=${word##*[,;\{ ]} command=${word##*;}
	# Readline replaces what follows an open quote or, without one, the last colon or equals sign.
	replaced=$word
	[[ $2 != "$word" || $COMP_WORDBREAKS != *:* ]] || replaced=${word##*[:=]}
	# Case does not matter in a name, so one that is listed in capitals follows what was typed.
	mapfile -t COMPREPLY < <(
		_tracefs_run_names "$1" "${command%"$last"}" |
			TYPED=$last LEAD=${word%"$last"} awk -v kept=$((${#word} - ${#replaced})) '
			tolower(substr($1, 1, length(ENVIRON["TYPED"]))) == tolower(ENVIRON["TYPED"]) {
				name = ENVIRON["TYPED"] ~ /[A-Z]/ || $1 ~ /[a-z]/ ? $1 : tolower($1)
				print substr(ENVIRON["LEAD"] name, kept + 1)
			}'
	)
}

_tracefs_run() {
	local cur prev words cword mount='' i
	_init_completion -n := || return

	for ((i = 1; i < cword; i++)); do
		case ${words[i]} in
		-m) mount=${words[++i]} ;;
		-c | -o | -r | -w) ((++i)) ;;
		--) ((++i)) && break ;;
		-*) ;;
		*) break ;;
		esac
	done
	if ((i < cword)) || [[ $prev == -- || ($i -eq $cword && $cur != -*) ]]; then
		# _command_offset counts in readline's words, which are also cut at colons.
		local offset=0 seen='' wanted
		printf -v wanted %s "${words[@]:0:i}"
		while ((${#seen} < ${#wanted} && offset < COMP_CWORD)); do seen+=${COMP_WORDS[offset++]}; done
		_command_offset "$offset"
		return
	fi

	case $prev in
	-c) _tracefs_run_commands "${mount:-$(_tracefs_run_mounts | head -n 1)}" "$cur" ;;
	-m) _filedir -d ;;
	-o | -w) _filedir ;;
	-r) ;;
	*) mapfile -t COMPREPLY < <(compgen -W '-c -h -k -m -o -r -V -w --help --version --' -- "$cur") ;;
	esac
}

complete -F _tracefs_run tracefs-run
