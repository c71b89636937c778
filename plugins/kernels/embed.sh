#!/bin/sh
# Prints a C file that holds the text of FOLDER/NAME.cl as `const char FOLDER_NAME_source[]`.
set -eu
name=$(basename "$(dirname "$1")")_$(basename "$1" .cl)_source
bytes=$(od -A n -v -t o1 "$1")
echo "const char ${name}[] ="
printf '%s\n' "$bytes" | sed 's/ /\\/g; s/.*/"&"/'
echo ';'
