/* The image files that operands name, themselves or as folders. */
#ifndef SINGA_CLI_IMAGE_LIST_H
#define SINGA_CLI_IMAGE_LIST_H

#include <singa/core.h>

bool is_folder(const char *path);
/* At any depth, apart from hidden files. */
bool folder_has_image(const char *path);

/* Whether it is an image, by its content or its name, or a folder. */
bool names_images(const char *path);

/* In the order given, and sorted within a folder. The caller frees the paths and their array. */
char **list_images(singa_scope *scope, const char *const *paths, size_t path_count, int64_t *count);

#endif
