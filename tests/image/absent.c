/* Stands for the tests of image files in a build that lacks a codec. */
#include "config.h"

#include "planes.h"

/* The linter also sees this file in a build that has both. */
__attribute__((unused)) static void check_absent(int quality, blob start, const char *package)
{
    singa_image_encode(scope, noise(3, 2, 2).tensor, quality);
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, package);
    singa_image_decode(scope, start.data, start.size, 0);
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, package);
}

static void a_missing_codec_says_what_to_install(void)
{
#ifndef HAVE_JPEG
    check_absent(90, BYTES("\xff\xd8\xff"), "libjpeg-dev");
#endif
#ifndef HAVE_PNG
    check_absent(0, BYTES("\x89PNG\r\n\x1a\n"), "libpng-dev");
#endif
}

static void image_files(void)
{
    tap_skip("this build lacks libjpeg-turbo or libpng");
}

int main(void)
{
    scope = singa_scope_create("cpu");
    RUN(a_missing_codec_says_what_to_install);
    RUN(image_files);
    singa_scope_destroy(scope);
    return tap_finish();
}
