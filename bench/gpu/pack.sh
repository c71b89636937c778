#!/bin/bash
# Packs an install, with the libraries that it needs, as the GPU bundle. `make gpu-bundle` runs it.
# Usage: pack.sh ARCHIVE BIN_FOLDER LIB_FOLDER COUNTER_PLUGIN NVIDIA_LIBRARY...
set -euo pipefail
shopt -s nullglob

archive=$1
programs=$2
libraries=$3
counter=$4
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle=$scratch/singa-gpu-bundle

# The C library must match its loader. NVIDIA's libraries use the C++ runtime too, and may need a
# later one than ours.
left_to_the_machine='^(libsinga-.*|ld-.*|lib(c|m|mvec|dl|rt|pthread|stdc\+\+|gcc_s)\.so.*)$'

mkdir -p "$bundle"/{bench,bin,lib/singa,scripts}
cp "$programs"/* "$bundle/bin"
cp -P "$libraries"/libsinga-*.so.* "$bundle/lib"
cp "$libraries"/singa/{singa-cpu,singa-cuda,singa-opencl,cuda-cub}.s[o] "$bundle/lib/singa"
cp "$counter" "$bundle/lib/counter.so"
mapfile -t binaries < <(find "$bundle" -type f)
"${STRIP:-strip}" --strip-unneeded "${binaries[@]}"
# The cpu plugin loads it when it is needed, so ldd does not list it.
if [ -n "${OPENBLAS_FILE-}" ]; then
    cp -L "$OPENBLAS_FILE" "$bundle/lib"
    binaries+=("$OPENBLAS_FILE")
fi

LD_LIBRARY_PATH=$bundle/lib:${LD_LIBRARY_PATH-} ldd "${binaries[@]}" >"$scratch/needs"
if grep 'not found' "$scratch/needs" >&2; then
    echo "pack.sh: the bundle needs the libraries above, which this machine lacks" >&2
    exit 1
fi
sed -n 's/^\t\([^ ]*\) => \(.*\) (0x.*)$/\1 \2/p' "$scratch/needs" | sort -uk1,1 |
    while read -r name path; do
        [[ $name =~ $left_to_the_machine ]] || cp -L "$path" "$bundle/lib/$name"
    done

install "$here"/{run,with}.sh "$bundle"
cp "$here"/{checks,jobs,timings}.sh "$bundle/scripts"
cp "$here"/../*.py "$bundle/bench"
cp "$here/../../docs/gpu-bundle.md" "$bundle/README.md"
cp "$here/../../LICENSE" "$bundle"
echo "${@:5}" >"$bundle/nvidia-libraries"

# OpenBLAS is most of it, and slow to compress harder.
tar -C "$scratch" --owner=0 --group=0 -c singa-gpu-bundle | gzip -2 >"$scratch/archive"
mv "$scratch/archive" "$archive"
echo "Packed $archive: $(du -m "$archive" | cut -f1) MiB, with" \
    "$(cd "$bundle/lib/singa" && echo *)"
