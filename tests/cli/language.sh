#!/bin/bash
# Language models: training on text, and singa generate.

# shellcheck source=tests/cli/common.sh
. "$TOP_SRCDIR/tests/cli/common.sh"

# Each byte follows from the one before, and some would upset a terminal.
cycle=$'ab\e[2J\xc3\xa9\xff\t\xc2\x9b\n'
for _ in $(seq 100); do
    printf %s "$cycle"
done >"$data/cycle.txt"
cat >"$data/bigram.json" <<'JSON'
{"type": "sequential", "layers": [{"type": "embedding", "tokens": 256, "width": 16},
                                  {"type": "linear"}]}
JSON

bigram() {
    singa train "$data/bigram.json" --data "$data/cycle.txt" --context 8 --batch 16 "$@"
}

it_learns_text_and_remembers_the_context() {
    [ "$1" = gpt ] || need_time
    singa train "$1" --data "$data/cycle.txt" --context 8 --batch 2 --steps 12 --lr 0.003 \
        --out run --json >json 2>notes
    [ "$(field json parameters)" = "$2" ]
    holds "$(field json test_loss) < 3 && $(field json tokens_per_second) > 0"
    holds "(log($(field json test_perplexity)) - $(field json test_loss)) ^ 2 < 1e-10"
    grep -q '^epoch .* perplexity .* tokens/s$' notes
    singa eval run --data "$data/cycle.txt" --json >scores
    [ "$(field scores test_samples)" = $((129 / 8)) ]
    holds "($(field scores test_loss) - $(field json test_loss)) ^ 2 < 1e-8"
    singa eval "$1" --weights run --data "$data/cycle.txt" --json >again
    [ "$(field again test_loss)" = "$(field scores test_loss)" ]
    [ "$(singa generate run --prompt ab --length 20 | wc -c)" = 22 ]
}

the_context_can_be_changed() {
    bigram --steps 0 --out first
    singa train first --data "$data/cycle.txt" --context 4 --steps 0 --out second
    singa eval second --data "$data/cycle.txt" --json >json
    [ "$(field json test_samples)" = $((129 / 4)) ]
    singa inspect "$data/cycle.txt" --context 4 --json >json
    [ "$(field json format) $(field json test_samples)" = "text $((129 / 4))" ]
}

an_npz_of_tokens_gives_its_own_sizes() {
    singa train gpt --data "$data/tokens.npz" --steps 1 --out run --json >json
    holds "$(field json tokens_per_second) > 0"
    singa inspect run | grep -Eq 'weight +float32 +\[10, 128\]'
    fails 1 "cannot continue the prompt" singa generate run --prompt a
    fails 1 "--context 5 is for a text file" singa train gpt --data "$data/tokens.npz" --context 5
}

models_and_data_must_suit_each_other() {
    fails 1 "gpt models text" singa train gpt --data "$data/images"
    fails 1 "choose lstm or gpt" singa train mlp --data "$data/cycle.txt"
    fails 1 "a context of 500 needs 5010" singa train gpt --data "$data/cycle.txt" --context 500
    fails 2 "takes tokens" singa train lstm --data "$data/cycle.txt" --normalize
    fails 2 "gpt is untrained" singa generate gpt --prompt a
    singa train mlp --data "$data/images" --steps 0 --out run
    fails 1 "cannot continue the prompt" singa generate run --prompt a
    [ ! -s stdout ]
}

a_pipe_gets_every_byte_and_json_stays_valid() {
    bigram --steps 60 --lr 0.1 --out run
    singa generate run --prompt ab --length 24 --temperature 0 >bytes
    printf %s "$cycle$cycle" | cmp - bytes
    singa generate run --prompt 2J --length 4 --top-k 1 --json >json
    [ "$(field json prompt) $(field json tokens)" = "2J [195,169,255,9]" ]
    [ "$(field json text)" = $'\xc3\xa9\xef\xbf\xbd\t' ]
    LC_ALL=C none '[^ -~]' json
}

a_terminal_gets_escapes() {
    command -v script >/dev/null || skip "script is not installed"
    bigram --steps 60 --lr 0.1 --out run
    SHELL=$BASH script -qec "'$TOP_BUILDDIR/cli/singa' generate run --prompt ab --length 16 \
        --temperature 0 2>/dev/null" /dev/null </dev/null | tr -d '\r' >shown
    printf '%s\xc3\xa9%s\t%s\n%s\n' 'ab\x1b[2J' '\xff' '\xc2\x9b' 'ab\x1b[2' | cmp - shown
}

the_seed_fixes_the_text() {
    bigram --steps 0 --out run
    singa generate run --prompt a --seed 1 >first
    singa generate run --prompt a --seed 1 | cmp - first
    singa generate run --prompt a --seed 2 >second
    [ "$(cksum <first)" != "$(cksum <second)" ]
    [ "$(wc -c <first)" = 257 ]
}

it_stops_when_its_reader_does() {
    bigram --steps 0 --out run
    { singa generate run --prompt a --length 9000000000000 2>notes || echo $? >status; } |
        head -c 10 >start
    [ "$(cat status)" = 1 ]
    none '^singa:' notes
}

run it_learns_text_and_remembers_the_context lstm 938240
run it_learns_text_and_remembers_the_context gpt $((875264 - (128 - 8) * 128))
run the_context_can_be_changed
run an_npz_of_tokens_gives_its_own_sizes
run models_and_data_must_suit_each_other
run a_pipe_gets_every_byte_and_json_stays_valid
run a_terminal_gets_escapes
run the_seed_fixes_the_text
run it_stops_when_its_reader_does
finish
