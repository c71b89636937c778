/* Tells a file's encoding by its first bytes or its first letter beyond ASCII. iconv converts. */
#include "decoder.h"
#include "number.h"
#include "stream.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

enum { SIGNATURE_BYTES = 4 };

struct text_decoder {
    byte_source source;
    byte_stream stream;
    const char *encoding; /* NULL for UTF-8, and while all has been ASCII */
    iconv_t converter;    /* open once there is an encoding */
    bool is_utf8;         /* for certain */
    const char *problem;  /* with the bytes that come next */
    size_t held;
    char chunk[ENCODED_CHUNK_BYTES];
};

/* 'x' is any byte but zero. A byte-order mark is decoded like any letter. */
static const struct {
    char start[SIGNATURE_BYTES + 1];
    size_t length;
    const char *encoding;
} signatures[] = {
    {"\xFF\xFE\0\0", 4, "UTF-32LE"}, {"\0\0\xFE\xFF", 4, "UTF-32BE"}, {"\xFF\xFE", 2, "UTF-16LE"},
    {"\xFE\xFF", 2, "UTF-16BE"},     {"x\0x\0", 4, "UTF-16LE"},       {"\0x\0x", 4, "UTF-16BE"},
};

static void set_encoding(singa_scope *scope, text_decoder *decoder, const char *encoding)
{
    decoder->converter = iconv_open("UTF-8", encoding);
    decoder->encoding = (intptr_t)decoder->converter == -1 ? NULL : encoding;
    if (!decoder->encoding)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "iconv cannot convert from %s here: %s",
                   encoding, strerror(errno));
}

static void recognise_signature(singa_scope *scope, text_decoder *decoder)
{
    for (size_t row = 0; row < COUNT_OF(signatures) && !decoder->encoding; row++) {
        bool matches = decoder->held >= signatures[row].length;
        for (size_t index = 0; matches && index < signatures[row].length; index++) {
            char wanted = signatures[row].start[index];
            matches = wanted == 'x' ? decoder->chunk[index] != 0 : decoder->chunk[index] == wanted;
        }
        if (matches)
            set_encoding(scope, decoder, signatures[row].encoding);
    }
    if (memcmp(decoder->chunk, "PK\3\4", SIGNATURE_BYTES) == 0 ||
        memcmp(decoder->chunk, "\xD0\xCF\x11\xE0", SIGNATURE_BYTES) == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "it is a workbook or a zip archive, not text; save or unpack it as CSV");
}

text_decoder *decoder_open(singa_scope *scope, const char *path)
{
    text_decoder *decoder = allocate_zeroed(scope, 1, sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->source = source_from_file(scope, path);
    decoder->stream = stream_from_range(&decoder->source, 0, decoder->source.size);
    decoder->held = stream_read_some(scope, &decoder->stream, decoder->chunk, SIGNATURE_BYTES);
    if (memcmp(decoder->chunk, "\x1F\x8B", 2) == 0) {
        decoder->stream = stream_from_gzip(scope, &decoder->source);
        decoder->held = stream_read_some(scope, &decoder->stream, decoder->chunk, SIGNATURE_BYTES);
    }
    recognise_signature(scope, decoder);
    if (!failed(scope))
        return decoder;
    decoder_close(decoder);
    return NULL;
}

void decoder_close(text_decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->encoding)
        iconv_close(decoder->converter);
    stream_close(&decoder->stream);
    source_close(&decoder->source);
    free(decoder);
}

const char *decoder_encoding(const text_decoder *decoder)
{
    return decoder->encoding ? decoder->encoding : "UTF-8";
}

static size_t count_ascii(const char *text, size_t length)
{
    size_t count = 0;
    while (count + WORD_BYTES <= length && !(load_word(text + count) & EACH_BYTE(0x80)))
        count += WORD_BYTES;
    while (count < length && (unsigned char)text[count] < 0x80)
        count++;
    return count;
}

/* The bytes of the whole letter beyond ASCII that starts the text, by RFC 3629; or 0. */
static size_t measure_letter(const unsigned char *text, size_t length)
{
    static const uint32_t least_codes[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    size_t bytes = 1 + (*text >= 0xC0) + (*text >= 0xE0) + (*text >= 0xF0);
    if (bytes == 1 || bytes > length)
        return 0;
    uint32_t code = *text & 0xFF >> bytes;
    for (size_t index = 1; index < bytes; index++) {
        if ((text[index] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (text[index] & 0x3F);
    }
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least_codes[bytes] && code <= 0x10FFFF && !is_surrogate ? bytes : 0;
}

/* iconv would take as long to check UTF-8 as all the rest takes to read it. */
static size_t count_utf8(text_decoder *decoder)
{
    for (size_t count = 0;;) {
        count += count_ascii(decoder->chunk + count, decoder->held - count);
        size_t left = decoder->held - count;
        size_t letter = left ? measure_letter((unsigned char *)decoder->chunk + count, left) : 0;
        if (letter == 0)
            return count;
        decoder->is_utf8 = true;
        count += letter;
    }
}

/* Decodes what is held, up to a letter that is cut off or invalid. */
static size_t decode(singa_scope *scope, text_decoder *decoder, char *to, size_t *used)
{
    if (!decoder->encoding) {
        *used = count_utf8(decoder);
        memcpy(to, decoder->chunk, *used);
        if (*used > 0 || decoder->held == 0 || decoder->is_utf8)
            return *used;
        set_encoding(scope, decoder, "WINDOWS-1252");
        if (failed(scope))
            return 0;
    }
    char *from = decoder->chunk;
    size_t left = decoder->held;
    size_t room = DECODED_CHUNK_BYTES;
    iconv(decoder->converter, &from, &left, &to, &room);
    *used = decoder->held - left;
    return DECODED_CHUNK_BYTES - room;
}

size_t decoder_read(singa_scope *scope, text_decoder *decoder, char *to)
{
    size_t made = 0;
    if (!decoder->problem) {
        decoder->held += stream_read_some(scope, &decoder->stream, decoder->chunk + decoder->held,
                                          ENCODED_CHUNK_BYTES - decoder->held);
        size_t used = 0;
        made = failed(scope) ? 0 : decode(scope, decoder, to, &used);
        if (made == 0 && decoder->held > 0)
            decoder->problem = "a byte that is no letter";
        decoder->held -= used;
        memmove(decoder->chunk, decoder->chunk + used, decoder->held);
        const char *zero = memchr(to, 0, made);
        if (zero) {
            decoder->problem = "a zero byte, which is no text";
            made = zero - to;
        }
    }
    if (made == 0 && decoder->problem)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it holds %s in %s; save the file as UTF-8 CSV",
                   decoder->problem, decoder_encoding(decoder));
    return made;
}
