#!/bin/bash
# Runs a command with the bundle's programs and libraries, as in `./with.sh singa devices`.
# PyTorch never runs under it, and so never meets the bundle's copy of a library.
bundle=$(dirname "$(realpath "$0")")

# PyTorch's packages come first: they may hold the only cuDNN, and both sides then use the same.
nvidia_folders() {
    timeout 10 "${PYTHON:-python3}" -c '
import glob, importlib.util
for package in importlib.util.find_spec("nvidia").submodule_search_locations:
    for folder in sorted(glob.glob(package + "/*/lib")):
        print(folder)' 2>/dev/null
    for toolkit in "${CUDA_HOME-}" "${CUDA_PATH-}" /usr/local/cuda /opt/cuda; do
        if [ -n "$toolkit" ] && [ -d "$toolkit/lib64" ]; then
            echo "$toolkit/lib64"
        fi
    done
}

# run.sh sets this, so that the search is made once.
: "${NVIDIA_FOLDERS=$(nvidia_folders | paste -sd :)}"
export NVIDIA_FOLDERS PATH=$bundle/bin:$PATH
export LD_LIBRARY_PATH=$bundle/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}${NVIDIA_FOLDERS:+:$NVIDIA_FOLDERS}
exec "$@"
