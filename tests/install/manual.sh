#!/bin/bash
# The man page and bash's completion, against the command's help and the sources.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

page=$TOP_BUILDDIR/cli/manual/singa.1
completion_library=/usr/share/bash-completion/bash_completion
export PATH=$TOP_BUILDDIR/cli:$PATH

# listed COMMAND...: the commands or actions in its help.
listed() {
    singa "$@" --help | awk '/^$/ { inside = 0 } inside { print $1 } /^(Commands|Actions)/ { inside = 1 }'
}

flags_in() {
    sed -nE 's/^ +(-[a-z], )?(--[a-z0-9-]+)( .*)?$/\2/p' | sort
}

render() {
    command -v man || skip "man is missing; on Debian, install man-db"
    LC_ALL=C.UTF-8 MANWIDTH=$1 man --warnings=w --local-file "$page" >rendered 2>warnings
}

page_renders_without_warnings() {
    render 80
    none . warnings
    none '@[A-Z]+@' rendered
    grep -F "$(singa --version)" rendered
}

# Wide lines keep a flag that a description names from starting one.
page_and_completion_have_every_flag() {
    need_time
    render 1000
    { listed && listed pool | sed 's/^/pool /'; } >commands
    grep -x 'pool ls' commands
    while read -ra words; do
        echo "singa ${words[*]}"
        singa "${words[@]}" --help | flags_in >helped
        grep -x -- --json helped
        singa --complete "${words[@]}" -- | tail -n +2 | sort | diff helped -
        awk -v heading="^(OPTIONS|   singa ${words[*]}( [A-Z].*)?)$" \
            '/^(   )?[^ ]/ { inside = $0 ~ heading } inside' rendered | flags_in | diff helped -
    done <commands
}

page_names_the_variables_that_the_code_reads() {
    grep -rhE --include='*.c' 'getenv\("|_SETTING "|\(setting\)' \
        "$TOP_SRCDIR"/{cli,io,libsinga-core,model,plugins} |
        grep -oE '"SINGA_[A-Z_]+"' | tr -d '"' | sort -u >variables
    grep -x SINGA_BACKEND variables
    sed -n 's/^\.B \(SINGA_[A-Z_]*\)$/\1/p' "$page" | sort | diff variables -
}

# completes LINE [WORD...]: a tab at the end of the line offers just these words.
completes() {
    COMP_LINE=$1 COMP_POINT=${#1} COMPREPLY=()
    # As bash does, which makes a word of each "=".
    read -ra COMP_WORDS <<<"${1//=/ = }"
    [[ $1 != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _singa singa || true
    echo "$1: ${COMPREPLY[*]}"
    diff <(printf '%s\n' "${@:2}" | sort) <(printf '%s\n' "${COMPREPLY[@]}" | sort -u)
}

load_completion() {
    [ -e $completion_library ] || skip "bash-completion is missing; on Debian, install it"
    # shellcheck disable=SC1090 # not ours
    BASH_COMPLETION_COMPAT_DIR=$PWD BASH_COMPLETION_USER_FILE=$PWD/none . $completion_library || true
    # shellcheck source=cli/completion/singa
    . "$TOP_SRCDIR/cli/completion/singa"
    complete -p singa | grep -F -- '-F _singa'
}

completes_commands_and_flags() {
    load_completion
    # shellcheck disable=SC2046 # a list of words
    completes 'singa ' $(listed)
    completes 'singa --threads 2 con' conform convert
    completes 'singa pool c' check create
    completes 'singa pool ls here --us' --usage
    completes 'singa train cnn --no-' --no-eval --no-shuffle
    completes 'singa train cnn -- --no-'
    completes 'singa nonsense --ver' --version
}

completes_values() {
    load_completion
    completes 'singa train cnn --optimizer ada' adagrad adam adamw
    completes 'singa train cnn --optimizer=adam' adam adamw
    completes 'singa cpd x --precision ' f32 f64
    completes 'singa train cnn --backend cp' cpu
    completes 'singa conform --op matm' matmul
    completes 'singa train cnn --nonsense=a'
}

completes_models_and_paths() {
    load_completion
    mkdir results
    touch resume.json
    completes 'singa train --lr 1 --eager res' resnet18 resnet20 resnet50 results resume.json
    completes 'singa generate res' results resume.json
    completes 'singa run model first second res' results resume.json
    completes 'singa train cnn --data res' results resume.json
    completes 'singa train cnn --out res' results
    completes 'singa cpd x -r res'
    completes 'singa pool put here res'
    completes 'singa pool put here name res' results resume.json
}

run page_renders_without_warnings
run page_and_completion_have_every_flag
run page_names_the_variables_that_the_code_reads
run completes_commands_and_flags
run completes_values
run completes_models_and_paths
finish
