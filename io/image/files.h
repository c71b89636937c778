/* Finding the image files under a folder, in bytewise order. */
#ifndef SINGA_IO_IMAGE_FILES_H
#define SINGA_IO_IMAGE_FILES_H

#include "array.h"

#include <sys/types.h>

/* What lies directly in a folder. One that is its own ancestor, through a link, is empty. */
typedef struct folder {
    const struct folder *parent;
    char *path;
    dev_t device;
    ino_t inode;
    char **children; /* the names of its subfolders */
    int64_t child_count;
    char **files; /* and of all else */
    int64_t file_count;
    int64_t hidden_count; /* of what systems leave behind, which is in neither list */
} folder;

/* These give an empty folder after an error. A parent must outlive its child. */
folder folder_open(singa_scope *scope, const char *path);
folder folder_open_child(singa_scope *scope, const folder *parent, const char *name);
void folder_close(folder *opened);

/* At any depth. The first is false for a file, and true if an error keeps it from knowing. */
bool folder_may_hold_images(const char *path);
bool child_holds_images(singa_scope *scope, const folder *parent, const char *name);

/* It starts as zeros. */
typedef struct file_list {
    int64_t count;
    int64_t strays; /* files that were passed over */
    byte_buffer entries;
    byte_buffer paths;
    size_t path_bytes;
} file_list;

/* Adds the images at any depth under a child, and returns how many they were. */
int64_t file_list_add(singa_scope *scope, file_list *list, const folder *parent, const char *name,
                      int64_t label);
const char *file_list_path(const file_list *list, int64_t index);
int64_t file_list_label(const file_list *list, int64_t index);
void file_list_free(file_list *list);

#endif
