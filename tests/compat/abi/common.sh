# shellcheck shell=bash
# Describes the ABI for abidiff, and compares it with a record. A PART is `singa` or `prim`.
#
# The libraries may lack debug information. So the types come from a probe: a pointer to each
# function that a library exports and to each type in the headers, with which the libraries were
# compiled. It reaches the plugins' structs too, and sees nothing inside an opaque type.

abi_folder=$TOP_SRCDIR/tests/compat/abi
frozen_headers=$TOP_SRCDIR/tests/compat/1.0/include

# Prints why the records cannot be used here, if they cannot.
abi_obstacle() {
    if ! command -v abidiff >/dev/null || ! command -v abidw >/dev/null; then
        echo "there is no abidiff; install abigail-tools"
    elif ! command -v gcc >/dev/null; then
        echo "the records spell types as gcc does, and there is no gcc"
    elif [ "$(gcc -dumpmachine | cut -d - -f 1)" != x86_64 ]; then
        echo "the records are those of x86-64"
    fi
}

libraries_of() {
    case $1 in
    singa) echo {libsinga-core/.libs/libsinga-core,io/.libs/libsinga-io,model/.libs/libsinga-model}.so ;;
    prim) echo plugins/opencl/prim/.libs/libsinga-prim.so ;;
    esac
}

# gather PART: copies the headers to ./singa, and lists each export after its soname in ./exports.
gather() {
    local library soname
    mkdir -p singa
    case $1 in
    singa) cp "$TOP_SRCDIR"/{libsinga-core,io,model}/include/singa/*.h singa ;;
    prim) cp "$TOP_SRCDIR"/plugins/opencl/prim/include/singa/prim.h singa ;;
    esac
    chmod u+w singa/*
    for library in $(libraries_of "$1"); do
        soname=$(readelf --dynamic "$TOP_BUILDDIR/$library" | sed -n 's/.*(SONAME).*\[\(.*\)\]/\1/p')
        nm --dynamic --defined-only --format=posix "$TOP_BUILDDIR/$library" |
            awk -v soname="${soname//[-.]/_}" '/^singa_/ { print soname, $1 }'
    done >exports
    [ "$1" != singa ] || echo plugin singa_plugin_entry >>exports
}

# The numbers in macros and in enums that have no name, but for those that each release raises.
constants() {
    {
        gcc -I. -E -dM includes.h | sed -nE 's/^#define (SINGA_\w+) \(*(-?[0-9]|U?INT64_C).*/\1/p'
        grep -oE 'enum \{[^}]*\}' declarations | grep -oE 'SINGA_\w+ =' | tr -d ' =' || true
    } | grep -vE '^SINGA_(VERSION_\w+|ABI_MINOR)$' | LC_ALL=C sort || true
}

write_probe() {
    printf '#include <%s>\n' singa/*.h >includes.h
    gcc -I. -E -P includes.h | tr '\n' ' ' >declarations
    echo '#include "includes.h"'
    awk '{ printf "__typeof__(%s) *%s__%s;\n", $2, $1, $2 }' exports
    grep -oE '\b(struct|enum|union) singa_\w+ \{' declarations |
        awk '{ printf "%s %s *type__%s;\n", $1, $2, $2 }'
    echo 'enum constants { no_constant,'
    constants | sed 's/.*/value_of_& = &,/'
    echo '} constants;'
}

# Prints the ABI of what `gather` left here.
describe() {
    write_probe >probe.c
    gcc -I. -std=gnu11 -g -fdebug-prefix-map="$PWD"=. -shared -nostdlib probe.c -o probe.so
    abidw --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed probe.so |
        sed 's/^ *//'
}

# abidiff 2.2 misses an enumerator that takes a value which another one has, so they get a check of
# their own.
enumerators_stay() {
    grep '^<enumerator ' recorded.abi | grep -vxFf whole.abi | sed 's/^/changed or gone: /' >lost || true
    cat lost
    [ ! -s lost ]
}

# macros FOLDER: the macros of the headers in FOLDER/singa, without spaces or the brackets at the end.
macros() {
    (cd "$1" && printf '#include <%s>\n' singa/*.h) | gcc -I"$1" -E -dM -x c - |
        sed -nE 's/^#define (SINGA_|singa_)(\w+)/\1\2=/p' | sed -E 's/ //g; s/\)*$//' |
        grep -vE '^SINGA_(VERSION_\w+|ABI_MINOR|\w+_H)='
}

# Debug information has no macros, so these are compared with the frozen headers'. Defaults may gain
# values at their end.
macros_stay() {
    local header
    rm -rf frozen && mkdir -p frozen/singa
    for header in singa/*.h; do
        [ ! -e "$frozen_headers/$header" ] || cp "$frozen_headers/$header" frozen/singa
    done
    macros . >macros.now && macros frozen >macros.frozen && awk -F = '
        NR == FNR { now[$1] = $0; next }
        now[$1] == $0 { next }
        $1 ~ /_DEFAULTS$/ && index(now[$1], $0 ",") == 1 { next }
        { print "changed or gone: " $1; lost = 1 }
        END { exit lost }' macros.now macros.frozen
}

# compare PART: fails, and says why, unless what `gather` left here only adds to the record.
compare() {
    describe >whole.abi
    gzip --decompress <"$abi_folder/$1.abi.gz" >recorded.abi
    awk -f "$abi_folder/trim.awk" recorded.abi whole.abi >trimmed.abi
    # What abidiff calls harmless includes renamed fields, which break a program's source.
    abidiff --no-default-suppression --harmless --no-added-syms recorded.abi trimmed.abi &&
        enumerators_stay && macros_stay
}
