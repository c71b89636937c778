/* Without liblmdb, databases are read without a pin, and cannot be written. */
#include "lmdb_file.h"
#include "writer.h"

lmdb_pin *lmdb_pin_create(const char *path)
{
    (void)path;
    return NULL;
}

void lmdb_pin_destroy(lmdb_pin *pin)
{
    (void)pin;
}

void lmdb_begin(singa_scope *scope, singa_writer *writer, bool append)
{
    (void)append;
    singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
               "%s: this build cannot write LMDB; install liblmdb-dev and build again",
               writer->name);
}
