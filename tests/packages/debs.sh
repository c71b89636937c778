#!/bin/bash
# Installs the packages of `make deb` on a minimal system, a few at a time.
# shellcheck source=tests/packages/root.sh
. "$TOP_SRCDIR/tests/packages/root.sh"

packages=$TOP_BUILDDIR/packages

lintian_finds_nothing() {
    command -v lintian || skip "lintian is missing"
    lintian --allow-root --fail-on error,warning "$packages"/*.changes
}

packages_have_the_projects_version() {
    [ "singa-$(dpkg-deb --field "$packages"/singa_*.deb Version)" = "$RELEASE" ]
}

apt_finds_the_packages() {
    mkdir "$root/packages"
    cp "$packages"/*.deb "$root/packages"
    (cd "$root/packages" && dpkg-scanpackages . >Packages)
    echo 'deb [trusted=yes] file:/packages ./' >"$root/etc/apt/sources.list.d/singa.list"
    inside apt-get update
    inside apt-cache show singa
}

the_command_brings_only_the_cpu_plugin() {
    install_packages singa
    installed >list
    grep singa list | diff - <(printf '%s\n' libsinga-{core,io,model}1 singa{,-plugin-cpu})
    none -i 'mpi|opencl|clblast|dnnl|cuda|nvidia|^gcc$|^python' list
    trains_the_cnn cpu singa
}

the_cpu_plugin_loads_openblas() {
    inside LD_DEBUG=files singa conform --backend cpu --op matmul --cases 40 2>loaded
    grep 'calling init: .*/openblas-openmp/libopenblas' loaded
}

an_absent_backend_names_its_package() {
    fails 1 "singa-plugin-$1" inside singa train cnn --data $dataset --backend "$1"
}

a_launcher_without_the_module_names_its_package() {
    fails 1 singa-module-mpi inside OMPI_COMM_WORLD_SIZE=2 singa train cnn --data $dataset
}

onednn_needs_the_cpu_plugin() {
    compgen -G "$packages/singa-plugin-onednn_*" || skip "oneDNN is not for this processor"
    install_packages singa-plugin-onednn
    trains_the_cnn onednn singa
    inside apt-get --simulate remove singa-plugin-cpu | grep '^Remv singa-plugin-onednn'
}

opencl_names_the_driver_that_it_lacks() {
    install_packages --no-install-recommends singa-plugin-opencl
    fails 1 pocl-opencl-icd inside singa conform --backend opencl
    install_packages --no-install-recommends pocl-opencl-icd libclblast1
    inside singa conform --backend opencl --op fill --cases 2 | grep -E '^ok .* fill: [1-9]'
}

cuda_installs_and_names_the_driver_that_it_lacks() {
    compgen -G "$packages/singa-plugin-cuda_*" || skip "it needs DEB_BUILD_PROFILES=pkg.singa.cuda"
    install_packages singa-plugin-cuda
    fails 1 'no NVIDIA driver' inside singa conform --backend cuda
}

two_processes_train_with_the_module() {
    install_packages --no-install-recommends singa-module-mpi
    trains_the_cnn cpu mpirun --allow-run-as-root --oversubscribe -np 2 \
        --mca btl self,vader --mca oob_tcp_if_include lo singa
    grep -E '"ranks": *2' result
}

the_examples_build_on_the_headers() {
    local examples=/usr/share/doc/singa/examples
    install_packages --no-install-recommends libsinga-dev libsinga-prim-dev singa-doc \
        gcc libc6-dev make pkgconf cmake
    inside cmake -S $examples/cmake -B build
    inside cmake --build build
    inside SINGA_BACKEND=cpu build/fit_line | grep -Fx 'y = 3.00 x + 1.00'
    inside sh -ec "cc $examples/prim/softmax.c \$(pkg-config --cflags --libs singa-prim) -lm"
    inside cp -r $examples/plugin .
    inside make -C plugin
    inside SINGA_PLUGIN_PATH=/root/plugin singa conform --backend example --op matmul --cases 4
}

the_man_page_and_completion_are_found() {
    install_packages --no-install-recommends man-db bash-completion
    inside man singa | grep 'singa train MODEL'
    inside bash -c '. /usr/share/bash-completion/bash_completion
        _completion_loader singa; complete -p singa' | grep -F -- '-F _singa'
}

purging_leaves_no_file() {
    inside apt-get purge --yes --quiet '~nsinga'
    find "$root/usr" "$root/etc" -name '*singa*' ! -name singa.list | none .
}

run lintian_finds_nothing
run packages_have_the_projects_version
run makes_a_minimal_system
run apt_finds_the_packages
run the_command_brings_only_the_cpu_plugin
run the_cpu_plugin_loads_openblas
for backend in onednn opencl cuda; do
    run an_absent_backend_names_its_package $backend
done
run a_launcher_without_the_module_names_its_package
run onednn_needs_the_cpu_plugin
run opencl_names_the_driver_that_it_lacks
run cuda_installs_and_names_the_driver_that_it_lacks
run two_processes_train_with_the_module
run the_examples_build_on_the_headers
run the_man_page_and_completion_are_found
run purging_leaves_no_file
finish
