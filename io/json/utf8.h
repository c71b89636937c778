/* UTF-8, as RFC 3629 has it. */
#ifndef SINGA_IO_JSON_UTF8_H
#define SINGA_IO_JSON_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of the character at the start of `available` bytes, or 0 if there is no valid one. */
size_t utf8_character_bytes(const char *text, size_t available);

/* Stores up to four bytes, and returns their end. */
char *put_utf8(char *out, uint32_t code);

#endif
