/* Writing a folder whole or not at all: a draft beside it is filled, and then renamed. */
#ifndef SINGA_IO_FOLDER_H
#define SINGA_IO_FOLDER_H

#include "array.h"

/* A file by which the makers of a folder take turns. A folder that has only this is empty. */
#define FOLDER_LOCK ".singa-lock"

bool is_folder(const char *path);

/* Makes a rename in it last. Returns false with errno set. */
bool folder_sync(const char *path);

/* Fails unless a draft could take this path: there is nothing, or an empty folder. */
void folder_require_room(singa_scope *scope, const char *path);

/* Returns the draft's path, which the other two free. They take NULL. The end puts the draft in
 * place or, if the scope has an error, discards it. Its files must have been synced. */
char *draft_begin(singa_scope *scope, const char *path);
void draft_end(singa_scope *scope, char *draft, const char *path);
void draft_discard(char *draft);

#endif
