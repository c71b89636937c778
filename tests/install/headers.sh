#!/bin/bash
# Every public header compiles on its own, as C and as C++, under strict warnings.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"
all_need_time

folders=("$TOP_SRCDIR"/{libsinga-core,io,model}/include)
mapfile -t headers < <(find "${folders[@]}" -name '*.h' | sort)

# Includes the headers twice, to try their guards, and uses each macro that writes a struct.
client_of() {
    printf '#include <singa/%s>\n' "${@##*/}" "${@##*/}"
    echo 'int main(void) {'
    sed -nE 's/^#define (SINGA_[A-Z0-9_]+_DEFAULTS)\b.*/if (\1.size == 0) return 1;/p' "$@"
    echo '#ifdef SINGA_SHAPE'
    echo 'int64_t rows = 3;'
    echo 'if (SINGA_SHAPE(rows, 2).rank + SINGA_SCALAR_SHAPE.rank != 2) return 1;'
    echo 'if (SINGA_AXES(0, -1).count + SINGA_ALL_AXES.count != 2) return 1;'
    echo '#endif'
    echo 'return 0; }'
}

compile() {
    local standard=$1 compiler=$BUILD_CC language=c
    shift
    if [[ $standard == c++* ]]; then
        compiler=$BUILD_CXX language=c++
        $compiler --version || skip "there is no C++ compiler (Debian: g++)"
    fi
    $compiler -std="$standard" -Wall -Wextra -pedantic -Werror "${folders[@]/#/-I}" \
        -x $language "$@"
}

each_header_compiles_alone() {
    for header in "${headers[@]}"; do
        client_of "$header" >"${header##*/}.client"
    done
    compile "$1" -fsyntax-only ./*.client
}

all_headers_work_together() {
    client_of "${headers[@]}" >client
    compile "$1" client -o program
    ./program
}

for standard in c11 c++11 c++17; do
    run each_header_compiles_alone $standard
    run all_headers_work_together $standard
done
finish
