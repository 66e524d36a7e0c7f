# Completion for pcap and panalyze. It learns options, queries and tables from the programs.

_pcap_offer() {
	mapfile -t COMPREPLY < <(compgen -P "${2-}" -W "$1" -- "${cur#"${2-}"}")
}

# Prints each option, and after it the word that stands for its value.
_pcap_options() {
	"$1" --help 2>/dev/null | sed -En \
		's/^  (    |(-[a-z]), )(--[-a-z]+)( [A-Z][^ a-z]*( |$))?.*/\3\4\n\2\4/p' | grep '^-'
}

_pcap_offer_options() {
	_pcap_offer "$(_pcap_options "$1" | grep -o '^--[^ ]*')"
}

_pcap_tables() {
	"$1" --schema 2>/dev/null | sed -n 's/^## //p'
}

# Those of the named query on the line, each with its equals sign.
_pcap_parameters() {
	[[ $COMP_LINE =~ \ (-q|--query)[\ =]+([^ ]+) ]] || return
	"$1" --help | awk -v query="${BASH_REMATCH[2]}" '
		/^  [^ ]/ { name = $1 }
		name == query && sub(/^ +Takes /, "") { gsub(/[,.]/, "="); print }'
}

# Fails unless the word is an option or an option's value.
_pcap_complete_option() {
	local value
	value=$(_pcap_options "$1" | awk -v option="$prev" '$1 == option { print $2; exit }')

	case $prev:$value in
	--format:?*) _pcap_offer 'table csv json' ;;
	--detail:?*) _pcap_offer 'function line address' ;;
	--tables:?*) _pcap_offer "all default $(_pcap_tables "$1")" "${cur%"${cur##*,}"}" ;;
	--html-with:?*) _pcap_offer 'source values environment' "${cur%"${cur##*,}"}" ;;
	--param:?*)
		_pcap_offer "$(_pcap_parameters "$1")"
		compopt -o nospace
		;;
	--query:?* | -q:?*)
		_pcap_offer "$("$1" --help | sed -En '/^Named queries/,$s/^  ([^ ]+).*/\1/p')"
		;;
	--job-name:?*) _pnames ;;
	*:PID) _pids ;;
	*:DIR) _filedir -d ;;
	*:FILE | *NODE) _filedir ;;
	*:SQL) _pcap_complete_sql "$1" || true ;;
	*:?*) ;;
	*) [[ $cur == -* ]] && _pcap_offer_options "$1" ;;
	esac
}

# Fails unless a table's name is due, within quotes.
_pcap_complete_sql() {
	local table due='^["'\''](.*[[:space:]](from|join|FROM|JOIN)[[:space:]]+)([a-z_]*)$'

	[[ $cur =~ $due ]] || return 1
	for table in $(_pcap_tables "$1"); do
		[[ $table == "${BASH_REMATCH[3]}"* ]] && COMPREPLY+=("${BASH_REMATCH[1]}$table")
	done
	compopt -o nospace
}

_pcap() {
	local cur prev words cword split i

	_init_completion -s || return
	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done
	_pcap_complete_option "$1" || _pcap_offer_options "$1"
}

_panalyze() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split

	_init_completion -s || return
	_pcap_complete_option "$1" || _pcap_complete_sql "$1" || _filedir
}

complete -F _pcap pcap
complete -F _panalyze panalyze
