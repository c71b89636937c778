/* The results of singa conform, as TAP or as JSON. */
#ifndef SINGA_CLI_CASE_REPORT_H
#define SINGA_CLI_CASE_REPORT_H

#include "command.h"
#include "conform/conform.h"

typedef struct case_counts {
    int64_t outcomes[CONFORM_DECLINED + 1];
    int64_t own; /* cases that the plugin's own kernel for the op served */
} case_counts;

typedef struct case_report {
    bool is_json;
    bool describes_all; /* the cases that did not fail too */
    char *command;      /* repeats a case, once given the op and the number */
    json_t *result;
    case_counts total;
    int64_t op_passes; /* leaving out the device's checks, and calls on empty operands */
    int64_t op_cases;

    /* Of the current op. */
    case_counts counts;
    json_t *implementations;
    json_t *details;
} case_report;

case_report report_begin(const invocation *call, singa_scope *scope, bool allows_fallback,
                         bool describes_all);
void report_case(case_report *report, singa_op op, int number, const conform_result *result);
/* Follows the op's cases. */
void report_op(case_report *report, singa_op op);
/* Returns the exit status. */
int report_end(case_report *report);

/* The caller frees it. */
char *repeat_command(const case_report *report, singa_op op, int number);

#endif
