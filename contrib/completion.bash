# shellcheck shell=bash
# Completion for tracefs-run(1), loaded by bash-completion.

_tracefs_run_mounts() {
	local dir
	while read -r _ dir _; do
		printf -v dir %b "${dir//\\/\\0}"
		[ ! -d "$dir/instances" ] || echo "$dir"
	done < <(grep -F ' fuse.tracefs ' /proc/self/mounts)
}

# _tracefs_run_events MOUNT WORD: completes the last event in the word.
_tracefs_run_events() {
	local word=${2#[\"\']} replaced
	local last=${word##*[,;\{ ]}
	# Readline replaces what follows an open quote or, without one, the last colon or equals sign.
	replaced=$word
	[[ $2 != "$word" || $COMP_WORDBREAKS != *:* ]] || replaced=${word##*[:=]}
	# Case does not matter in a name, so one that is listed in capitals follows what was typed.
	mapfile -t COMPREPLY < <(
		TYPED=$last LEAD=${word%"$last"} awk -F '\t' -v kept=$((${#word} - ${#replaced})) '
			NR > 1 && tolower(substr($1, 1, length(ENVIRON["TYPED"]))) == tolower(ENVIRON["TYPED"]) {
				name = ENVIRON["TYPED"] ~ /[A-Z]/ || $1 ~ /[a-z]/ ? $1 : tolower($1)
				print substr(ENVIRON["LEAD"] name, kept + 1)
			}' "$1/available_events" 2>/dev/null
	)
}

_tracefs_run() {
	local cur prev words cword mount='' i
	_init_completion -n := || return

	for ((i = 1; i < cword; i++)); do
		case ${words[i]} in
		-m) mount=${words[++i]} ;;
		-c | -o) ((++i)) ;;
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
	-c) _tracefs_run_events "${mount:-$(_tracefs_run_mounts | head -n 1)}" "$cur" ;;
	-m) _filedir -d ;;
	-o) _filedir ;;
	*) mapfile -t COMPREPLY < <(compgen -W '-c -h -k -m -o --' -- "$cur") ;;
	esac
}

complete -F _tracefs_run tracefs-run
