/* Apache SINGA's record file. A record is "sg", whether it has a key, a zero, and then the key and
 * the value, each after its length in eight bytes. */
#ifndef SINGA_IO_RECORD_FILE_H
#define SINGA_IO_RECORD_FILE_H

#include <singa/types.h>

enum { RECORD_MARK_BYTES = 4 };

/* Stands in for the first four bytes of an append until all of it is on the disk. It differs from
 * them in every place, so that no damaged byte can fake it. The 1 is its version. */
#define UNFINISHED_MARK "\xff\0+1"

bool record_file_begins(const uint8_t head[RECORD_MARK_BYTES]);

#endif
