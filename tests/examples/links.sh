#!/bin/bash
# What the README and docs/ refer to exists: pages, headings, files, C names and options.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

export LC_ALL=C
pages=("$TOP_SRCDIR"/README.md "$TOP_SRCDIR"/docs/*.md)
sources=("$TOP_SRCDIR"/{bench,cli,examples,io,libsinga-core,model,plugins,tests})
# A build in the source folder leaves its own files among them.
source_kinds=(--include='*.'{c,h,cl,cpp,cu,mk,py,sh})

# The lines outside fenced blocks, each after its page's path and a tab.
prose() {
    awk '/^ *```/ { inside = !inside; next } !inside { print FILENAME "\t" $0 }' "${pages[@]}"
}

# Each PATH#ANCHOR, by GitHub's rule.
anchors() {
    prose | awk -F '\t' '$2 ~ /^#+ / {
        anchor = tolower($2)
        sub(/^#+ /, "", anchor)
        gsub(/[^a-z0-9 _-]/, "", anchor)
        gsub(/ /, "-", anchor)
        print $1 "#" anchor
    }'
}

# The absolute target of each link that stays in the project.
links() {
    prose | awk -F '\t' '{
        folder = $1
        sub(/[^\/]*$/, "", folder)
        gsub(/`[^`]*`/, "", $2)
        for (rest = $2; match(rest, /\]\([^)]+\)/); rest = substr(rest, RSTART + RLENGTH)) {
            target = substr(rest, RSTART + 2, RLENGTH - 3)
            if (target ~ /^https?:/)
                continue
            target = (target ~ /^#/ ? $1 : folder) target
            sub(/\/docs\/\.\.\//, "/", target)
            print target
        }
    }' | sort -u | grep .
}

links_lead_to_files() {
    links | cut -d '#' -f 1 | sort -u | xargs -d '\n' ls -d >listed
}

links_lead_to_headings() {
    anchors | sort >known
    links | grep '#' | comm -23 - known | none .
}

each_page_is_in_the_readmes_table() {
    grep -oP '^\| \[[^]]+\]\(docs/\K[^)#]+(?=\))' "$TOP_SRCDIR/README.md" | sort -u >listed
    basename -a "$TOP_SRCDIR"/docs/*.md | sort | diff - listed
}

the_sources_point_to_pages() {
    grep -rohE "${source_kinds[@]}" '\bdocs/[a-z-]+\.md' "${sources[@]}" | sort -u >named
    (cd "$TOP_SRCDIR" && xargs ls) <named >found
}

# A name that ends in an underscore is a prefix.
names_are_in_the_sources() {
    local name='\b(singa_[a-z0-9_]*[a-z0-9]|SINGA_[A-Z0-9_]*[A-Z0-9])\b'
    grep -rohP "${source_kinds[@]}" "$name" "${sources[@]}" | sort -u >known
    grep -ohP "$name" "${pages[@]}" | sort -u | comm -23 - known | none .
}

# A page may leave out the first folders of a path.
files_are_in_the_sources() {
    find "${sources[@]}" -type f >known
    # shellcheck disable=SC2016 # Markdown's backticks
    grep -ohP '`\K[a-z_-]+(/[a-z0-9_-]+)+\.(c|h|cl|mk|py|sh)(?=`)' "${pages[@]}" | sort -u >named
    while read -r file; do
        grep -qF "/$file" known || echo "$file"
    done <named | none .
}

# Its rows have functions in the first cell and their file in the second.
the_architecture_names_real_functions() {
    grep -E '^\| [^|]+ \| .[a-z_/-]+\.c. \|' "$TOP_SRCDIR/docs/architecture.md" | tr -d '`,' >rows
    while IFS='|' read -r _ functions file _; do
        for function in $functions; do
            grep -qE "^[a-z].*\b$function\(" "$TOP_SRCDIR/${file// /}" || echo "$function"
        done
    done <rows | none .
}

# options COMMAND...: those in its help.
options() {
    "$TOP_BUILDDIR/cli/singa" "$@" --help | grep -oP '^  (-., )?\K--[a-z-]+'
}

# A pool's action counts as a part of the command.
commands() {
    "$TOP_BUILDDIR/cli/singa" --help | grep -oP '^  \K[a-z]+(?=  )' | grep -vx pool
    "$TOP_BUILDDIR/cli/singa" pool --help | grep -oP '^  \K[a-z]+(?=  )' | sed 's/^/pool /'
}

the_commands_shown_have_their_options() {
    commands | while read -r command; do
        # shellcheck disable=SC2086 # one word or two
        options $command | sed "s/^/$command /" >>known
        sed -nE "s/.*singa $command ([^\`|#]*).*/\1/p" "${pages[@]}" | tr ' ' '\n' |
            sed -nE "s/^(--[a-z-]+).*/$command \1/p" >>shown
    done
    grep . shown | sort -u | comm -23 - <(sort known) | none .
}

the_reference_has_the_options_of_the_help() {
    local reference=("$TOP_SRCDIR"/docs/{cli,conformance,cpd}.md)
    commands | while read -r command; do
        # shellcheck disable=SC2086 # one word or two
        options $command
    done | sort -u >known
    grep -ohP -- '--[a-z][a-z-]+' "${reference[@]}" | sort -u | comm -23 known - | none .
    cut -s -d '|' -f 2 "${reference[@]}" | grep -oP -- '`\K--[a-z-]+' | sort -u >listed
    comm -13 known listed | none .
}

run links_lead_to_files
run links_lead_to_headings
run each_page_is_in_the_readmes_table
run the_sources_point_to_pages
run names_are_in_the_sources
run files_are_in_the_sources
run the_architecture_names_real_functions
run the_commands_shown_have_their_options
run the_reference_has_the_options_of_the_help
finish
