/* Writing a zip of stored members as their bytes come, whole or not at all. */
#ifndef SINGA_IO_ZIP_WRITER_H
#define SINGA_IO_ZIP_WRITER_H

#include "array.h"

typedef struct zip_writer zip_writer;

/* All take NULL, and the end must always be called. */
zip_writer *zip_writer_begin(singa_scope *scope, const char *path);
/* Starts a member, which ends when all its bytes have been written. Its name must be UTF-8. */
void zip_writer_add(singa_scope *scope, zip_writer *zip, const char *name, uint64_t bytes);
void zip_writer_write(singa_scope *scope, zip_writer *zip, const void *data, size_t bytes);
singa_status zip_writer_end(singa_scope *scope, zip_writer *zip);

#endif
