/* The codecs whose libraries this build lacks. They say what to install. */
#include "config.h"

#include "codec.h"

#define ABSENT_CODEC(codec, name, library, package)                                                \
    static void codec##_inspect(singa_scope *scope, image_header *header)                          \
    {                                                                                              \
        (void)header;                                                                              \
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,                                                 \
                   "this build has no " name ": install " library " (on Debian, " package          \
                   ") and build again");                                                           \
    }                                                                                              \
    static size_t codec##_encode(singa_scope *scope, picture from, bool is_grey, int quality,      \
                                 byte_buffer *file)                                                \
    {                                                                                              \
        (void)from, (void)is_grey, (void)quality, (void)file;                                      \
        codec##_inspect(scope, NULL);                                                              \
        return 0;                                                                                  \
    }                                                                                              \
    const image_codec codec = {.inspect = codec##_inspect, .encode = codec##_encode};

#ifndef HAVE_JPEG
ABSENT_CODEC(jpeg_codec, "JPEG", "libjpeg-turbo", "libjpeg-dev")
#endif

#ifndef HAVE_PNG
ABSENT_CODEC(png_codec, "PNG", "libpng", "libpng-dev")
#endif
