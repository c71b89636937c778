#!/bin/bash
# What bootstrap asks for on a bare machine. Its PATH holds only a few basic tools and mocks, so
# nothing is ever installed.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

mock() {
    printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
    chmod +x "bin/$1"
}

# bare_machine USER_ID
bare_machine() {
    mkdir bin
    cp "$TOP_SRCDIR/bootstrap" .
    for tool in cat dirname env; do
        ln -s "$(command -v $tool)" bin
    done
    mock id "echo $1"
}

# Failing ends the run before the build.
mock_apt() {
    mock apt-get 'echo "apt-get $*" >&2; exit 100'
}

bootstrap() {
    env -i PATH="$PWD/bin" ./bootstrap "$@"
}

refuses_an_unknown_verb() {
    bare_machine 0
    fails 2 "no verb 'dmeo'" bootstrap dmeo
}

names_what_is_missing_without_apt() {
    bare_machine 0
    fails 1 'install these first' bootstrap check
    grep -E 'gcc .*make .*automake .*g\+\+' stderr
}

names_what_is_missing_without_sudo() {
    bare_machine 1000
    mock_apt
    fails 1 'install these first' bootstrap build
}

installs_through_sudo() {
    bare_machine 1000
    mock_apt
    mock sudo 'printf "sudo " >&2; exec "$@"'
    fails 100 'sudo apt-get install' bootstrap build
}

installs_only_what_the_verb_lacks() {
    bare_machine 0
    mock_apt
    mock make true
    fails 100 ' gcc ' bootstrap build
    none ' (make|g\+\+|clang-tidy|dataset-fashion-mnist)( |$)' stderr
    fails 100 ' clang-tidy ' bootstrap lint
}

tarball_needs_no_autotools() {
    bare_machine 0
    mock_apt
    install /dev/null configure
    fails 100 ' gcc ' bootstrap build
    none 'autoconf|automake|libtool' stderr
}

run refuses_an_unknown_verb
run names_what_is_missing_without_apt
run names_what_is_missing_without_sudo
run installs_through_sudo
run installs_only_what_the_verb_lacks
run tarball_needs_no_autotools
finish
