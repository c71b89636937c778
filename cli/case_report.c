/* The results of singa conform: in TAP a line for each op, and under it its failed cases. */
#include "case_report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const outcome_names[] = {
    [CONFORM_PASSED] = "passed", [CONFORM_FAILED] = "failed", [CONFORM_DECLINED] = "declined"};

/* ---- The command that repeats a case ---- */

static void append_for_shell(char **line, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+.,:/@";
    if (*word && word[strspn(word, plain)] == '\0') {
        text_append(line, "%s ", word);
        return;
    }
    text_append(line, "'");
    for (; *word; word++)
        text_append(line, *word == '\'' ? "'\\'%c" : "%c", *word);
    text_append(line, "' ");
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* These find the plugin and choose its kernels. The backend and the threads become options. */
static void append_settings(char **line)
{
    for (char **setting = environ; *setting; setting++) {
        const char *equals = strchr(*setting, '=');
        if (!equals || !starts_with(*setting, "SINGA_") ||
            starts_with(*setting, "SINGA_BACKEND=") || starts_with(*setting, "SINGA_THREADS="))
            continue;
        text_append(line, "%.*s=", (int)(equals - *setting), *setting);
        append_for_shell(line, equals + 1);
    }
}

/* In a build tree, the program in .libs runs only through libtool's script above that folder. */
static void append_program(char **line)
{
    const char *path = program_invocation_name;
    const char *hidden = strstr(path, "/.libs/");
    char *program =
        hidden ? text_format("%.*s/singa", (int)(hidden - path), path) : text_format("%s", path);
    append_for_shell(line, program);
    free(program);
}

static char *common_command(const invocation *call, singa_scope *scope, bool allows_fallback)
{
    const option_value *flag = &call->common[COMMON_BACKEND];
    const char *backend = flag->given ? flag->text : getenv("SINGA_BACKEND");
    char *line = text_format("%s", "");
    append_settings(&line);
    append_program(&line);
    text_append(&line, "conform --backend ");
    append_for_shell(&line, backend && *backend ? backend : singa_scope_backend(scope));
    text_append(&line, "--threads %d%s", singa_scope_threads(scope),
                allows_fallback ? " --fallback" : "");
    return line;
}

char *repeat_command(const case_report *report, singa_op op, int number)
{
    return text_format("%s --op %s --case %d", report->command, conform_name(op), number);
}

/* ---- Gathering ---- */

case_report report_begin(const invocation *call, singa_scope *scope, bool allows_fallback,
                         bool describes_all)
{
    case_report report = {.is_json = call->common[COMMON_JSON].given,
                          .describes_all = describes_all,
                          .command = common_command(call, scope, allows_fallback),
                          .result = must(json_object()),
                          .implementations = must(json_object()),
                          .details = must(json_array())};
    json_put(report.result, "backend", json_text(singa_scope_backend(scope)));
    json_put(report.result, "device", json_text(singa_scope_device(scope)));
    json_put(report.result, "fallback", json_boolean(allows_fallback));
    json_put(report.result, "ops", json_object());
    json_put(report.result, "failures", json_array());
    if (!report.is_json)
        print_result("TAP version 13");
    print_flush();
    return report;
}

static json_t *case_details(const case_report *report, singa_op op, int number,
                            const conform_result *result)
{
    char *repeat = repeat_command(report, op, number);
    json_t *details = json_object();
    json_put(details, "op", json_text(conform_name(op)));
    json_put(details, "case", json_integer(number));
    json_put(details, "outcome", json_text(outcome_names[result->outcome]));
    json_put(details, "reason", json_text(result->reason));
    json_put(details, "operands", json_text(result->description));
    json_put(details, "implementation", json_text(result->implementation));
    json_put(details, "repeat", json_text(repeat));
    free(repeat);
    return details;
}

static void count_case(case_counts *counts, conform_outcome outcome, bool is_own)
{
    counts->outcomes[outcome]++;
    counts->own += is_own;
}

void report_case(case_report *report, singa_op op, int number, const conform_result *result)
{
    bool is_own = result->outcome != CONFORM_DECLINED && *result->implementation;
    count_case(&report->counts, result->outcome, is_own);
    count_case(&report->total, result->outcome, is_own);
    if (op != CONFORM_DEVICE && !result->is_empty) {
        report->op_cases++;
        report->op_passes += result->outcome == CONFORM_PASSED;
    }
    if (is_own) {
        char *name = text_valid(result->implementation);
        json_int_t earlier = json_integer_value(json_object_get(report->implementations, name));
        json_put(report->implementations, name, json_integer(earlier + 1));
        free(name);
    }
    if (result->outcome != CONFORM_FAILED && !report->describes_all)
        return;
    json_t *details = case_details(report, op, number, result);
    json_push(report->details, details);
    if (result->outcome == CONFORM_FAILED)
        json_push(json_object_get(report->result, "failures"), json_incref(details));
    if (report->describes_all)
        json_put(report->result, "case", json_incref(details));
}

static void put_counts(json_t *object, const case_counts *counts)
{
    for (size_t outcome = 0; outcome < COUNT_OF(outcome_names); outcome++)
        json_put(object, outcome_names[outcome], json_integer(counts->outcomes[outcome]));
    json_put(object, "own", json_integer(counts->own));
}

/* ---- TAP ---- */

static char *counts_text(const case_counts *counts)
{
    char *text = text_format("%s", "");
    for (size_t outcome = 0; outcome < COUNT_OF(outcome_names); outcome++)
        if (counts->outcomes[outcome] || outcome == CONFORM_PASSED)
            text_append(&text, "%s%" PRId64 " %s", *text ? ", " : "", counts->outcomes[outcome],
                        outcome_names[outcome]);
    return text;
}

static void print_details(json_t *details)
{
    static const char *const keys[] = {"reason", "operands", "implementation", "repeat"};
    print_result("#   case %d %s", (int)json_integer_value(json_object_get(details, "case")),
                 json_string_value(json_object_get(details, "outcome")));
    for (size_t index = 0; index < COUNT_OF(keys); index++) {
        const char *text = json_string_value(json_object_get(details, keys[index]));
        if (*text)
            print_result("#     %s: %s", keys[index], text);
    }
}

/* The plugin's words stay in comments, where a '#' cannot turn a failure into a skip. */
static void print_op(const case_report *report, singa_op op, size_t test_number)
{
    const int64_t *outcomes = report->counts.outcomes;
    const char *directive = "";
    if (!outcomes[CONFORM_FAILED] && outcomes[CONFORM_DECLINED] && !report->counts.own)
        directive = " # SKIP the backend has no kernel for these";
    else if (!outcomes[CONFORM_FAILED] && !outcomes[CONFORM_PASSED])
        directive = " # SKIP no case is in this shard";
    char *counts = counts_text(&report->counts);
    print_result("%s %zu - %s: %s%s", outcomes[CONFORM_FAILED] ? "not ok" : "ok", test_number,
                 conform_name(op), counts, directive);
    free(counts);

    char *names = text_format("%s", "");
    const char *name;
    json_t *count;
    json_object_foreach(report->implementations, name, count)
        text_append(&names, "%s%s (%" JSON_INTEGER_FORMAT ")", *names ? ", " : "", name,
                    json_integer_value(count));
    if (*names)
        print_result("#   by %s", names);
    free(names);
    for (size_t index = 0; index < json_array_size(report->details); index++)
        print_details(json_array_get(report->details, index));
    print_flush();
}

void report_op(case_report *report, singa_op op)
{
    json_t *ops = json_object_get(report->result, "ops");
    json_t *entry = json_object();
    put_counts(entry, &report->counts);
    json_put(entry, "implementations", json_copy(report->implementations));
    json_put(ops, conform_name(op), entry);
    if (!report->is_json)
        print_op(report, op, json_object_size(ops));
    report->counts = (case_counts){0};
    json_object_clear(report->implementations);
    json_array_clear(report->details);
}

/* Memory that works, and calls that need no kernel, do not make a backend. */
static const char *emptiness(const case_report *report)
{
    const int64_t *outcomes = report->total.outcomes;
    if (outcomes[CONFORM_FAILED] || report->op_passes)
        return NULL;
    if (report->op_cases || (outcomes[CONFORM_DECLINED] && !outcomes[CONFORM_PASSED]))
        return "nothing was checked, since the backend declined every case";
    return outcomes[CONFORM_PASSED] ? NULL : "nothing was checked, since no case is selected";
}

int report_end(case_report *report)
{
    const char *problem = emptiness(report);
    int64_t failures = report->total.outcomes[CONFORM_FAILED];
    put_counts(report->result, &report->total);
    json_put(report->result, "conforms", json_boolean(!problem && !failures));
    if (report->is_json) {
        print_json(json_incref(report->result));
    } else {
        size_t tests = json_object_size(json_object_get(report->result, "ops"));
        if (problem)
            print_result("not ok %zu - %s", ++tests, problem);
        char *counts = counts_text(&report->total);
        print_result("1..%zu", tests);
        print_result("# %s", counts);
        free(counts);
    }
    print_flush();
    if (problem)
        print_note("singa: %s", problem);
    else if (failures)
        print_note("singa: %" PRId64 " case%s failed", failures, plural(failures));
    json_decref(report->result);
    json_decref(report->implementations);
    json_decref(report->details);
    free(report->command);
    return problem || failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
