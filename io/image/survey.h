/* Looking over the images of a data set while it opens. */
#ifndef SINGA_IO_IMAGE_SURVEY_H
#define SINGA_IO_IMAGE_SURVEY_H

#include "dataset.h"
#include "picture.h"

/* Of the images that were seen. It starts as zeros. */
typedef struct size_summary {
    int64_t count;
    extent common; /* zeros if they differ */
    int64_t longest_side;
    int64_t shorter_sides; /* their sum */
} size_summary;

void summary_add(size_summary *sizes, extent size);

typedef struct image_survey {
    int64_t count;    /* of the images that are kept */
    int64_t *kept;    /* their indices, for free(); NULL if none could be left out */
    bool is_complete; /* every image was seen */
} image_survey;

/* Checks the structure of the first images of a `read_image` source, and fails at a bad one; or
 * decodes all and leaves out the bad ones. */
image_survey survey_images(singa_scope *scope, const sample_source *source, bool skip_unreadable,
                           size_summary *sizes);

/* Puts the image's name before the scope's error, if it has one, and perhaps how to skip it. */
void blame_image(singa_scope *scope, const sample_source *source, int64_t index, bool advises);

/* Runs a task for each index below `count` on several threads, and sets `is_done` where it did not
 * fail. Errors are dropped: run the task again to learn one. */
typedef void image_task(singa_scope *scope, void *user, int64_t index, workspace *space);
void try_each(singa_scope *scope, image_task *task, void *user, int64_t count, bool *is_done);

#endif
