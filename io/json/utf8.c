/* Checks and writes UTF-8. */
#include "utf8.h"

#include "text.h"

#include <string.h>

/* By length: the least code that needs it, and the marks of its first byte. */
static const uint32_t least_codes[] = {0, 0, 0x80, 0x800, 0x10000};
static const uint8_t first_marks[] = {0, 0, 0xC0, 0xE0, 0xF0};

size_t utf8_character_bytes(const char *text, size_t available)
{
    const uint8_t *bytes = (const uint8_t *)text;
    if (available == 0 || bytes[0] < 0x80)
        return available > 0;
    size_t length = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
    if (bytes[0] < 0xC0 || length > available)
        return 0;
    uint32_t code = bytes[0] ^ first_marks[length];
    for (size_t index = 1; index < length; index++) {
        if ((bytes[index] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[index] & 0x3F);
    }
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < least_codes[length] || code > 0x10FFFF || is_surrogate ? 0 : length;
}

bool is_utf8(const char *text)
{
    const char *end = text + strlen(text);
    for (size_t length; (length = utf8_character_bytes(text, end - text)) > 0;)
        text += length;
    return text == end;
}

char *put_utf8(char *out, uint32_t code)
{
    size_t length = 4;
    while (code < least_codes[length])
        length--;
    for (size_t index = length - 1; index > 0; index--, code >>= 6)
        out[index] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(first_marks[length] | code);
    return out + length;
}
