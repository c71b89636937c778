#!/bin/sh
# Runs nvcc for libtool, which adds an option that nvcc takes only on behalf of the host compiler.
# Usage: nvcc.sh NVCC ARGUMENT...
for argument; do
    shift
    case $argument in
    -fPIC) set -- "$@" -Xcompiler -fPIC ;;
    *) set -- "$@" "$argument" ;;
    esac
done
exec "$@"
