/* Image files made without singa: JPEG by libjpeg, and PNG byte by byte. */
#ifndef SINGA_TESTS_IMAGE_WRITERS_H
#define SINGA_TESTS_IMAGE_WRITERS_H

#include "planes.h"

enum {
    JPEG_PROGRESSIVE = 1,
    JPEG_ARITHMETIC = 2,
    JPEG_RESTARTS = 4,
    JPEG_FULL_CHROMA = 8,
    JPEG_YCCK = 16
};
/* Four channels are inks. */
blob jpeg_file(planes image, int flags);
/* An EXIF structure with a tag before the orientation. */
blob exif_data(int orientation, bool is_big_endian);
blob jpeg_with_exif(blob file, blob exif);

enum { PNG_GREY = 0, PNG_RGB = 2, PNG_PALETTE = 3, PNG_GREY_ALPHA = 4, PNG_RGBA = 6 };
typedef struct png_form {
    int type;
    int depth; /* below 8, a sample's low bits; at 16, the sample and then a random byte */
    bool is_interlaced;
    blob chunks; /* to go before the pixels */
} png_form;
blob png_chunk(const char *type, blob data);
blob png_start(uint32_t height, uint32_t width, png_form form);
blob png_file(planes samples, png_form form);
/* Grey or RGB, in 8 bits. */
blob plain_png(planes image);

blob with_inserted(blob file, size_t offset, blob more);
/* The offset of the first such bytes. */
size_t offset_of(blob file, blob part);

/* In folder.c and cached.c. */
void run_folder_tests(void);
void run_cache_tests(void);

#endif
