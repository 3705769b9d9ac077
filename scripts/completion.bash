# shellcheck shell=bash
# Completion for kbench, on top of the bash-completion package. Commands, options, choices, families, fields and
# variants come from the --help and `list` of the binary that is being completed, so they can't go stale.

# The commands in `kbench --help`, and the names in `kbench schema --help`: indented words with a description.
_kbench_topics() {
    COLUMNS=1000 "$program" "$@" --help 2>/dev/null | awk -F '  +' '/^  [a-z]+ / && !/^  kbench / { sub(/ .*/, "", $2); print $2 }'
}

# Prints "OPTION PLACEHOLDER HELP" for each option of the command, by its long name.
_kbench_options() {
    COLUMNS=1000 "$program" "$command" --help 2>/dev/null | sed -nE 's/^  (-[a-zA-Z], )?(--[a-z])/\2/p'
}

# The same for one option, if that takes a value.
_kbench_option_with_value() {
    _kbench_options | awk -v name="${1/#-o/--output}" '$1 == name && $2 ~ /^[A-Z[]/'
}

# `kbench list`, with the libraries that the command line names.
_kbench_list() {
    COLUMNS=1000 "$program" list "${libraries[@]}" "$@" 2>/dev/null </dev/null
}

_kbench_families() {
    _kbench_list | awk '/^[^ ]+ - / { print $1 }'
}

_kbench_configs() {
    _kbench_list | awk '/^Shipped configs/ { found = 1 } found && $2 ~ /^[0-9]+$/ { print $1 }'
}

_kbench_variants() {
    _kbench_list | awk '/^  .*  usable( |$)/ { print $1 }'
}

_kbench_plugins() {
    local path
    path=$(realpath -- "$(type -P -- "$program")" 2>/dev/null) || return
    compgen -G "${path%/*}/plugins/*.so" | sed 's,.*/,,; s/\.so$//'
}

# Prints "NAME VALUES" for each field of a family, where VALUES are the words that it takes.
_kbench_fields() {
    _kbench_list -- "$1" | awk -F '  +' '/^[^ ]/ { fields = /^Fields/; getline; next } fields && /^  / {
        count = split($4, values, ", ")
        line = $2
        for (i = 1; count > 1 && i <= count; i++) if (values[i] !~ / /) line = line " " values[i]
        print line
    }'
}

# _kbench_offer WORDS [SEPARATORS [SUFFIX]] completes what follows the last of the separators in the current word.
_kbench_offer() {
    local last=$cur word
    [ -z "${2:-}" ] || last=${cur##*["$2"]}
    while read -r word; do
        [[ -z $word || $word != "$last"* ]] || COMPREPLY+=("${cur%"$last"}$word${3:-}")
    done <<<"${1// /$'\n'}"
}

# Readline replaces only what follows the last : or = that it breaks words at.
_kbench_trim_replies() {
    local breaks=${COMP_WORDBREAKS//[^:=]/}
    [[ -z $breaks || $cur != *["$breaks"]* ]] || COMPREPLY=("${COMPREPLY[@]#"${cur%"${cur##*["$breaks"]}"}"}")
}

# FAMILY:FIELD=VALUE,FIELD=VALUE
_kbench_inline_case() {
    local fields setting=${cur##*[:,]}
    fields=$(_kbench_fields "${cur%%:*}")
    compopt -o nospace
    if [[ $setting == *=* ]]; then
        _kbench_offer "$(awk -v name="${setting%%=*}" '$1 == name { $1 = ""; print }' <<<"$fields")" =+
    else
        _kbench_offer "$(awk -v set=",${cur#*:}" '!index(set, "," $1 "=") && $1 !~ /^(inputs|expect)$/ { print $1 }' \
            <<<"$fields")" :, =
    fi
    _kbench_trim_replies
}

# The fields of the family that the command line starts with.
_kbench_where() {
    local family=${words[2]%%:*}
    cur=$family:$cur
    _kbench_inline_case
    COMPREPLY=("${COMPREPLY[@]#"$family":}")
}

_kbench_spec() {
    if [[ $cur == *:* ]]; then
        _kbench_inline_case
        return
    fi
    _filedir json
    _kbench_offer "$(_kbench_configs)"
    # Where a bare family means nothing, it starts an inline case.
    if [[ $command == @(check|list) ]]; then
        _kbench_offer "$(_kbench_families)"
    else
        _kbench_offer "$(_kbench_families)" '' :
        [[ ${#COMPREPLY[@]} != 1 || ${COMPREPLY[0]} != *: ]] || compopt -o nospace
    fi
}

_kbench_revision() {
    _kbench_offer "HEAD $(git for-each-ref --format='%(refname:short)' 2>/dev/null)" "$([[ $cur != *..* ]] || echo .)"
}

# Takes a line of _kbench_options.
_kbench_value() {
    local option placeholder help
    read -r option placeholder help <<<"$1"
    case $option:$placeholder in
    --variant:*) _kbench_offer "best $(_kbench_variants)" , ;;
    *:VARIANT) _kbench_offer "$(_kbench_variants)" ;;
    --lib:*)
        cur=${cur#*=}
        _filedir '@(so|so.*|c|cc|cpp|cxx|s|S|o)'
        _kbench_offer "$(_kbench_plugins)"
        ;;
    --where:*) _kbench_where ;;
    --allow:*) _kbench_offer "alignment= overread= winograd= not_reentrant" , ;;
    *:FILE | *:PATH) _filedir ;;
    *:DIR) _filedir -d ;;
    *:SPEC) _kbench_spec ;;
    *:REV) _kbench_revision ;;
    *:COMMAND) _kbench_offer "$(compgen -c -- "$cur")" ;;
    *:F | *:KIND | *:LEVEL | *:NAME | *:ARCH*)
        # Such an option's help ends in its choices: "a, b or c".
        [[ $help =~ ([a-z0-9]+(, | or ))+[a-z0-9]+$ ]] && help=${BASH_REMATCH[0]//,/} && _kbench_offer "${help/ or / }" ,
        ;;
    esac
}

_kbench_find_libraries() {
    local index library
    for ((index = 2; index < cword; index++)); do
        library=${words[index]}
        [[ $library == --lib=* || ${words[index - 1]} == --lib ]] || continue
        library=${library#--lib=}
        library=${library//[\\\"\']/}
        # A file of plain functions has nothing to list, and would be compiled to find that out.
        [[ $library != *.@(c|cc|cpp|cxx|s|S|o) ]] || grep -qs 'KB_' -- "${library#*=}" || continue
        libraries+=(--lib "${library/#\~\//$HOME/}")
    done
}

_kbench() {
    local cur prev words cword split libraries=() option
    _init_completion -s -n := || return
    local program=${words[0]/#\~\//$HOME/} command=${words[1]}
    if ((cword == 1)); then
        _kbench_offer "$(_kbench_topics) help ${cur:+--help --version}"
        return
    fi
    _kbench_find_libraries
    [[ $prev != -* ]] || option=$(_kbench_option_with_value "$prev")
    if [[ -n ${option:-} || $split == true ]]; then
        _kbench_value "${option:-}"
    elif [[ $cur == -* ]]; then
        _kbench_offer "$(_kbench_options | cut -d ' ' -f 1) --help"
    else
        case $command in
        help) _kbench_offer "$(_kbench_topics)" ;;
        schema) _kbench_offer "$(_kbench_topics schema)" ;;
        run | check | ab | tune | explain | list) _kbench_spec ;;
        gate | bisect) _kbench_revision ;;
        history) _filedir -d ;;
        compare | report) _filedir json ;;
        esac
    fi
}

complete -F _kbench kbench
