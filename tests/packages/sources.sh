#!/bin/bash
# Builds from the release tarball, and then from a git URL, on a minimal system that has none of
# the optional libraries.
#   CONFIGURE_FLAGS  for both builds
#   CCACHE_DIR       a cache for them; with it, the second compiles nothing
# shellcheck source=tests/packages/root.sh
. "$TOP_SRCDIR/tests/packages/root.sh"

release=${RELEASE:?make check-packages sets it}
singa=/opt/moved/bin/singa
needed=(gcc libc6-dev make pkgconf libdlpack-dev zlib1g-dev libzip-dev libjansson-dev)
variables+=(CONFIG_SHELL=/bin/sh) # libtool starts once for each object
read -ra configure_flags <<<"${CONFIGURE_FLAGS-}"
if [ -n "${CCACHE_DIR-}" ]; then
    needed+=(ccache)
    shared_folders+=("$CCACHE_DIR")
    configure_flags+=("CC=ccache gcc")
    variables+=("CCACHE_DIR=$CCACHE_DIR")
fi

need_checkout() {
    [ -e "$TOP_SRCDIR/.git" ] || skip "the sources are no git checkout"
}

# installs_from FOLDER PREFIX
installs_from() {
    inside mkdir "$1/build"
    inside env --chdir="$1/build" ../configure --prefix="$2" "${configure_flags[@]}"
    inside make -C "$1/build" -j"$(nproc)"
    inside make -C "$1/build" install
}

# trains_before_and_after_a_move PREFIX NEW_PREFIX
trains_before_and_after_a_move() {
    trains_the_cnn cpu "$1/bin/singa"
    inside mv "$1" "$2"
    trains_the_cnn cpu "$2/bin/singa"
    inside ldd "$2/bin/singa" | grep libsinga | none -v "=> $2/"
    inside "$2/bin/singa" devices | grep -F "$2/lib/singa/singa-cpu.so"
}

the_tarball_has_every_tracked_file() {
    need_checkout
    tar -tzf "$TOP_BUILDDIR/$release.tar.gz" | cut -d / -f 2- | sort >shipped
    git -C "$TOP_SRCDIR" ls-files ':!.*' ':!*/.*' | sort >tracked
    comm -23 tracked shipped | none .
}

installs_from_the_tarball_without_autotools() {
    install_packages --no-install-recommends "${needed[@]}"
    installed | none '^(autoconf|automake|libtool|m4|git)$'
    tar -xzf "$TOP_BUILDDIR/$release.tar.gz" -C "$root/root"
    installs_from "$release" /opt/tarball
}

configure_names_what_it_left_out() {
    inside sh -c "mkdir summary && cd summary && ../$release/configure" >printed
    for package in libjpeg-dev libpng-dev liblmdb-dev libxxhash-dev libpmem2-dev libutf8proc-dev \
        libprotobuf-c-dev libopenmpi-dev libopenblas-openmp-dev libdnnl-dev ocl-icd-opencl-dev; do
        grep -E " no \(.*install .*$package" printed
    done
    grep -E 'cuda plugin +no .*CUDA toolkit' printed
}

makes_inputs_for_the_absent_features() {
    cd "$root/root"
    printf '\xff\xd8\xff\xe0\0\x10JFIF\0' >photo.jpg
    printf '\x89PNG\r\n\x1a\n\0\0\0\rIHDR' >photo.png
    printf '1,2\n3,4\n' >numbers.csv
    # The same name, with its accent as one character and as two.
    printf 'x,caf\xc3\xa9\n1,a\n2,b\n' >accents.csv
    inside $singa convert numbers.csv numbers.npy
    inside $singa train mlp --data accents.csv --label 2 --steps 0 --out run
    printf '\x08\x07' >model.onnx # its version, and no more
}

# asks_for PACKAGE ARGUMENT...: the command fails, and names the package.
asks_for() {
    fails 1 "$1" inside $singa "${@:2}"
}

a_launcher_asks_for_mpi() {
    fails 1 libopenmpi-dev inside OMPI_COMM_WORLD_SIZE=2 $singa train cnn --data $dataset
}

float64_products_need_no_openblas() {
    inside $singa conform --backend cpu --op matmul --cases 40 | grep -E '^ok .* matmul: [1-9]'
}

the_tests_pass_or_say_why_they_skip() {
    install_packages --no-install-recommends g++ libxml2-utils
    inside make -C "$release/build" -j"$(nproc)" check TEST_DEPTH=quick VERBOSE=1 >printed 2>&1 ||
        { grep -vE '^(PASS|SKIP|ok|  [A-Z]+ )' printed && false; }
    grep '^SKIP' printed | tee skipped
    grep -q . skipped
    none -v '(# SKIP| -) [[:alnum:]].{8}' skipped
}

# It has what is committed, and not the edits since.
installs_from_a_git_url() {
    need_checkout
    install_packages --no-install-recommends git autoconf automake libtool
    git clone --quiet --bare --depth 1 "file://$TOP_SRCDIR" "$root/srv/singa.git"
    inside git clone file:///srv/singa.git
    inside autoreconf --install singa
    installs_from singa /opt/git
    inside rm -r singa
    trains_before_and_after_a_move /opt/git /srv/elsewhere
}

run the_tarball_has_every_tracked_file
run makes_a_minimal_system
run installs_from_the_tarball_without_autotools
run trains_before_and_after_a_move /opt/tarball /opt/moved
run configure_names_what_it_left_out
run makes_inputs_for_the_absent_features
run asks_for libjpeg-dev inspect photo.jpg
run asks_for libpng-dev inspect photo.png
run asks_for libpng-dev convert $dataset pictures/ --split test
run asks_for liblmdb-dev convert $dataset pictures.lmdb --split test
run asks_for libxxhash-dev pool create pool
run asks_for libxxhash-dev train cnn --data $dataset --pool pool
run asks_for libprotobuf-c-dev inspect model.onnx
run asks_for libprotobuf-c-dev convert run exported.onnx
run asks_for libprotobuf-c-dev convert numbers.npy snapshot.bin
run asks_for libutf8proc-dev inspect accents.csv --label $'cafe\xcc\x81'
run asks_for libdnnl-dev conform --backend onednn
run asks_for ocl-icd-opencl-dev conform --backend opencl
run asks_for 'CUDA toolkit' conform --backend cuda
run a_launcher_asks_for_mpi
run float64_products_need_no_openblas
run the_tests_pass_or_say_why_they_skip
run installs_from_a_git_url
finish
