#!/bin/bash
# A client and a plugin that were written for version 1.0. Built on that version's headers, they are
# what an old binary is to today's libraries. Built on today's, they are old source.
# shellcheck source=tests/compat/common.sh
. "$TOP_SRCDIR/tests/compat/common.sh"

old_headers=("-I$frozen/include")
new_headers=("-I$TOP_SRCDIR"/{libsinga-core,io,model,plugins/opencl/prim}/include)

compile() {
    # shellcheck disable=SC2086 # lists of flags
    $BUILD_CC $BUILD_FLAGS -O0 -std=c11 -Werror=implicit-function-declaration \
        -Werror=incompatible-pointer-types -Werror=int-conversion "$@"
}

# link_client OUTPUT ARGUMENT...
link_client() {
    local folder libraries=()
    for folder in "$TOP_BUILDDIR"/{model,io,libsinga-core}/.libs; do
        libraries+=("-L$folder" "-Wl,-rpath,$folder")
    done
    compile "${@:2}" "$frozen"/client/*.c "${libraries[@]}" -lsinga-model -lsinga-io -lsinga-core \
        -lm -o "$1"
}

the_frozen_files_are_unchanged() {
    cd "$frozen"
    find . -type f ! -name SHA256SUMS -exec sha256sum {} + | LC_ALL=C sort -k 2 | diff SHA256SUMS -
}

the_client_builds_on_its_headers() {
    link_client "$tap_scratch/client" "${old_headers[@]}"
}

# the_client_uses PART FEATURE...
the_client_uses() {
    need "${@:2}"
    "$tap_scratch/client" "$1"
}

the_client_resumes_its_stored_loop() {
    unpack
    is "$("$tap_scratch/client" loop)" resumed
}

the_client_works_when_rebuilt() {
    need_time
    link_client client "${new_headers[@]}"
    local part
    for part in tensors layers loop trainer files; do
        ./client $part
    done
}

the_prim_client_works() {
    need_time
    local folder=$TOP_BUILDDIR/plugins/opencl/prim/.libs opencl status=0
    [ -e "$folder/libsinga-prim.so" ] || skip "built without OpenCL"
    read -r -a opencl <<<"$BUILD_OPENCL_FLAGS"
    compile "${new_headers[@]}" "${opencl[@]}" -w -fsyntax-only "$frozen/prim_client.c"
    compile "${old_headers[@]}" "$frozen/prim_client.c" "-L$folder" "-Wl,-rpath,$folder" \
        -lsinga-prim "${opencl[@]}" -o client
    ./client >sums || status=$?
    [ $status -ne 77 ] || skip "there is no OpenCL device"
    is "$status: $(cat sums)" "0: 14 14 13 9"
}

on_the_plugin() {
    SINGA_PLUGIN_PATH=$tap_scratch SINGA_BACKEND=frozen SINGA_FALLBACK=error "$@"
}

the_plugin_builds_on_its_headers() {
    need_time
    compile "${old_headers[@]}" -shared -fPIC -fvisibility=hidden "$frozen"/plugin/*.c -lm \
        -o "$tap_scratch/singa-frozen.so"
    on_the_plugin singa devices | grep -A 2 -x frozen | grep -E 'ABI +1\.0$'
}

the_plugin_builds_on_todays_headers() {
    need_time
    compile "${new_headers[@]}" -fsyntax-only "$frozen"/plugin/*.c
}

the_plugin_conforms() {
    need_time
    local op ops=(copy fill random pointwise reduce arg_reduce matmul gather scatter scan sort)
    on_the_plugin singa conform --op "$(IFS=, && echo "device,${ops[*]}")" --cases 12 --json >result
    is "$(field result backend) $(field result conforms)" "frozen true"
    for op in "${ops[@]}"; do
        [ "$(field result ops "$op" own)" -gt 0 ]
    done
}

the_plugin_trains_every_layer() {
    need_time
    need PROTOBUF PNG
    unpack
    on_the_plugin train_layers --steps 6 --profile >result
    near "$(field result loss)" 0.395409
    is "$(field result host_fallbacks)" 0
    is "$(field result profile | grep -o '"plugin":"[^"]*"' | sort -u)" '"plugin":"frozen"'
}

run the_frozen_files_are_unchanged
run the_client_builds_on_its_headers
for part in tensors layers loop trainer files; do
    run the_client_uses $part
done
run the_client_uses images PNG
run the_client_uses onnx PROTOBUF
run the_client_uses pool POOL
run the_client_resumes_its_stored_loop
run the_client_works_when_rebuilt
run the_prim_client_works
run the_plugin_builds_on_its_headers
run the_plugin_builds_on_todays_headers
run the_plugin_conforms
run the_plugin_trains_every_layer
finish
