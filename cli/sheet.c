/* What a model scored, as named figures that print as text or as JSON. */
#include "sheet.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

void sheet_add(score_sheet *sheet, const char *key, const char *label, double value)
{
    sheet->figures[sheet->count++] = (struct figure){key, label, value};
}

void sheet_put(json_t *result, score_sheet sheet)
{
    for (size_t index = 0; index < sheet.count; index++)
        json_put(result, sheet.figures[index].key, json_number(sheet.figures[index].value));
    json_put(result, "test_samples", json_integer(sheet.samples));
    if (!sheet.confusion)
        return;
    json_put(result, "confusion", sheet.confusion);
    json_t *names = json_array();
    for (int64_t index = 0; index < sheet.name_count; index++)
        json_push(names, json_text(sheet.class_names[index]));
    json_put(result, "class_names", names);
}

static void print_name(const score_sheet *sheet, size_t label)
{
    if ((int64_t)label >= sheet->name_count)
        return;
    char *name = text_visible(sheet->class_names[label]);
    printf("  %s", name);
    free(name);
}

static void print_confusion(const score_sheet *sheet)
{
    const json_t *rows = sheet->confusion;
    size_t classes = json_array_size(rows);
    json_int_t widest = (json_int_t)classes;
    for (size_t cell = 0; cell < classes * classes; cell++) {
        json_t *row = json_array_get(rows, cell / classes);
        json_int_t count = json_integer_value(json_array_get(row, cell % classes));
        widest = MAX(widest, count);
    }
    int width = snprintf(NULL, 0, " %" JSON_INTEGER_FORMAT, widest);
    printf("\nA row for each label, and a column for each prediction:\n%*s ", width, "");
    for (size_t predicted = 0; predicted < classes; predicted++)
        printf("%*zu", width, predicted);
    for (size_t label = 0; label < classes; label++) {
        printf("\n%*zu:", width, label);
        for (size_t predicted = 0; predicted < classes; predicted++)
            printf("%*" JSON_INTEGER_FORMAT, width,
                   json_integer_value(json_array_get(json_array_get(rows, label), predicted)));
        print_name(sheet, label);
    }
    putchar('\n');
}

void sheet_print(score_sheet sheet)
{
    for (size_t index = 0; index < sheet.count; index++) {
        const struct figure *figure = &sheet.figures[index];
        /* The loss comes first, and shows even if it is NaN. */
        if (index == 0 || !isnan(figure->value))
            print_result("%-15s%s", figure->label, text_loss(figure->value).text);
    }
    if (sheet.confusion)
        print_confusion(&sheet);
    json_decref(sheet.confusion);
}
