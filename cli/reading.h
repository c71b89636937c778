/* The options that say how to read a data set, which start the table of each command that does. */
#ifndef SINGA_CLI_READING_H
#define SINGA_CLI_READING_H

#include "command.h"

#include <singa/data.h>

enum {
    CONTEXT,
    LABEL,
    LABEL_KIND,
    IGNORED,
    CATEGORICAL,
    MISSING,
    DECIMAL_MARK,
    IMAGE_SIZE,
    CHANNELS,
    TRANSFORM,
    SKIP_UNREADABLE,
    MEMORY_LIMIT,
    READING_OPTION_COUNT
};

extern const char *const label_kinds[], *const missing_policies[], *const decimal_marks[];

/* clang-format off */
#define MISSING_OPTION                                                                             \
    [MISSING] = {"--missing", "POLICY", ", for empty cells (default fill)",                        \
                 .kind = OPTION_CHOICE, .words = missing_policies}
#define DECIMAL_MARK_OPTION                                                                        \
    [DECIMAL_MARK] = {"--decimal-mark", "MARK", ", where a CSV file is ambiguous",                 \
                      .kind = OPTION_CHOICE, .words = decimal_marks}
#define IMAGE_OPTIONS                                                                              \
    [IMAGE_SIZE] = {"--image-size", "N", "resize and crop images to N by N",                       \
                    .kind = OPTION_INTEGER, .least = 1},                                           \
    [CHANNELS] = {"--channels", "N", "of images: 1 for grey, or 3",                                \
                  .kind = OPTION_INTEGER, .least = 1, .most = 3},                                  \
    [TRANSFORM] = {"--transform", "T", "of images, as 'resize:256 center-crop:224'",               \
                   .kind = OPTION_TEXT}
#define READING_OPTIONS                                                                            \
    [CONTEXT] = {"--context", "N", "bytes in a sample of text (default: the model's)",             \
                 .kind = OPTION_INTEGER, .least = 1},                                              \
    [LABEL] = {"--label", "COLUMN", "of a CSV file: its name, or its number from 1",               \
               .kind = OPTION_TEXT},                                                               \
    [LABEL_KIND] = {"--label-kind", "KIND", ": what that column holds",                            \
                    .kind = OPTION_CHOICE, .words = label_kinds},                                  \
    [IGNORED] = {"--ignore", "COLUMNS", "leave these out, as 'id,name'", .kind = OPTION_LIST},     \
    [CATEGORICAL] = {"--categorical", "COLUMNS", "take these as categories, even if numbers",      \
                     .kind = OPTION_LIST},                                                         \
    MISSING_OPTION,                                                                                \
    DECIMAL_MARK_OPTION,                                                                           \
    IMAGE_OPTIONS,                                                                                 \
    [SKIP_UNREADABLE] = {"--skip-unreadable", .help = "leave out corrupt images, and name them"},  \
    [MEMORY_LIMIT] = {"--memory-limit", "SIZE", "stream larger data from the disk, as 2G",         \
                      .kind = OPTION_SIZE}
/* clang-format on */

singa_dataset_options read_dataset_options(const invocation *call);

#endif
