/* singa conform: chooses cases, and runs them on the backend. */
#include "backend.h"
#include "case_report.h"
#include "crash.h"

#include <singa/custom.h>

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { OP, CASE, CASES, ROUNDS, SEED, SHARD, FALLBACK, OPTION_COUNT };

/* Keeps the number of every case within an int. */
enum { MOST_ROUNDS = 1000000 };

static const char *op_name_at(size_t index)
{
    const conform_op *entry = conform_op_at(index);
    return entry ? conform_name(entry->op) : NULL;
}

static const option options[OPTION_COUNT] = {
    [OP] = {"--op", "NAME[,NAME]", "only these ops; 'device' names the device's checks",
            .kind = OPTION_LIST, .word_at = op_name_at},
    [CASE] = {"--case", "N", "only this case, of one op", .kind = OPTION_INTEGER, .most = INT_MAX},
    [CASES] = {"--cases", "N", "at most N cases an op and round, for a slow device",
               .kind = OPTION_INTEGER, .least = 1},
    [ROUNDS] = {"--rounds", "N", "rounds, each with new shapes and values (default 1)",
                .kind = OPTION_INTEGER, .least = 1, .most = MOST_ROUNDS},
    [SEED] = {"--seed", "N", "the number of the first round (default 0)", .kind = OPTION_INTEGER,
              .most = MOST_ROUNDS},
    [SHARD] = {"--shard", "I/N", "part I of the cases, from 1 to N", .kind = OPTION_TEXT},
    [FALLBACK] = {"--fallback", .help = "let the core serve what the backend declines"},
};

typedef struct selection {
    bool ops[UINT8_MAX + 1];
    int op_count;
    int64_t shard; /* from 1 */
    int64_t shard_count;
    int64_t turn; /* the shard that the last case went to */
} selection;

/* What the words for a crash are made of. */
static struct {
    const case_report *report;
    singa_op op;
    int number;
} running;

/* ---- Options ---- */

static int select_op(const invocation *call, const char *name, selection *chosen)
{
    singa_suggestion best = {.typed = name};
    const conform_op *entry;
    for (size_t index = 0; (entry = conform_op_at(index)); index++) {
        singa_suggestion_offer(&best, conform_name(entry->op));
        if (best.is_exact) {
            chosen->op_count += !chosen->ops[entry->op];
            chosen->ops[entry->op] = true;
            return EXIT_SUCCESS;
        }
    }
    char *names = text_format("%s", "");
    for (size_t index = 0; (entry = conform_op_at(index)); index++)
        text_append(&names, "%s%s", index ? ", " : "", conform_name(entry->op));
    usage_error(call, "unknown op '%s' (choose from %s)%s", name, names, best.hint);
    free(names);
    return EXIT_USAGE;
}

static int select_ops(const invocation *call, selection *chosen)
{
    char *list = call->values[OP].given ? text_format("%s", call->values[OP].text) : NULL;
    int status = EXIT_SUCCESS;
    for (char *rest = list; rest && status == EXIT_SUCCESS;)
        status = select_op(call, strsep(&rest, ","), chosen);
    free(list);
    return status;
}

static int select_shard(const invocation *call, selection *chosen)
{
    const char *text = call->values[SHARD].given ? call->values[SHARD].text : "1/1";
    char *end;
    chosen->shard = strtoll(text, &end, 10);
    chosen->shard_count = *end == '/' ? strtoll(end + 1, &end, 10) : 0;
    if (*end || chosen->shard < 1 || chosen->shard > chosen->shard_count)
        return usage_error(call, "--shard needs I/N with I from 1 to N, such as 1/2, not '%s'",
                           text);
    return EXIT_SUCCESS;
}

static int read_selection(const invocation *call, selection *chosen)
{
    if (select_ops(call, chosen) != EXIT_SUCCESS || select_shard(call, chosen) != EXIT_SUCCESS)
        return EXIT_USAGE;
    if (!call->values[CASE].given)
        return EXIT_SUCCESS;
    if (chosen->op_count != 1)
        return usage_error(call, "--case needs --op with one name");
    for (int other = CASES; other <= SHARD; other++)
        if (call->values[other].given)
            return usage_error(call, "--case cannot go with %s", options[other].name);
    return EXIT_SUCCESS;
}

/* ---- Running ---- */

static void announce(const char *description)
{
    char *repeat = repeat_command(running.report, running.op, running.number);
    char *visible = text_visible(repeat);
    char *lines = text_format("in case %d of %s\n  operands: %s\n  repeat: %s", running.number,
                              conform_name(running.op), description, visible);
    crash_expect(lines);
    free(lines);
    free(visible);
    free(repeat);
}

static void run_case(singa_scope *scope, case_report *report, singa_op op, int number)
{
    running.report = report;
    running.op = op;
    running.number = number;
    announce("not drawn yet");
    conform_result result = conform_run(scope, op, number, announce);
    crash_expect("");
    report_case(report, op, number, &result);
}

static void run_rounds(singa_scope *scope, case_report *report, const option_value *values,
                       selection *chosen, const conform_op *entry)
{
    /* A prime above any op's count of cases visits them all, and in no step with their forms. */
    const int64_t spread = 10007;
    int64_t rounds = values[ROUNDS].given ? values[ROUNDS].integer : 1;
    bool is_sample = values[CASES].given && values[CASES].integer < entry->cases;
    int64_t count = is_sample ? values[CASES].integer : entry->cases;
    for (int64_t round = 0; round < rounds; round++) {
        int64_t first = (values[SEED].integer + round) * entry->cases;
        for (int64_t index = 0; index < count; index++) {
            int64_t place = is_sample ? (round * count + index) * spread % entry->cases : index;
            chosen->turn = chosen->turn < chosen->shard_count ? chosen->turn + 1 : 1;
            if (chosen->turn == chosen->shard)
                run_case(scope, report, entry->op, (int)(first + place));
        }
    }
}

static int run(const invocation *call)
{
    const option_value *values = call->values;
    selection chosen = {0};
    if (read_selection(call, &chosen) != EXIT_SUCCESS)
        return EXIT_USAGE;
    crash_watch(!call->common[COMMON_JSON].given);
    crash_expect("while opening the backend");
    singa_scope *scope = open_backend(call);
    crash_expect("");
    if (singa_scope_status(scope) != SINGA_OK)
        return close_scope(scope);

    singa_scope_set_strict(scope, !values[FALLBACK].given);
    case_report report = report_begin(call, scope, values[FALLBACK].given, values[CASE].given);
    const conform_op *entry;
    for (size_t index = 0; (entry = conform_op_at(index)) && !print_flush(); index++) {
        if (chosen.op_count && !chosen.ops[entry->op])
            continue;
        if (values[CASE].given)
            run_case(scope, &report, entry->op, (int)values[CASE].integer);
        else
            run_rounds(scope, &report, values, &chosen, entry);
        report_op(&report, entry->op);
    }
    crash_expect("while closing the backend");
    int closed = close_scope(scope);
    crash_expect("");
    return report_end(&report) == EXIT_SUCCESS ? closed : EXIT_FAILURE;
}

const command conform_command = {
    .name = "conform",
    .summary = "Check a backend against the reference.",
    .details = "Checks the device's memory and ordering, and each op against float64 arithmetic.\n"
               "Fallback is off, and the cases that the backend declines are counted apart.\n"
               "The result is TAP, and each failure comes with the command that repeats it.",
    .example = "singa conform --backend cpu --op conv,matmul",
    .options = options,
    .option_count = OPTION_COUNT,
    .run = run,
};
