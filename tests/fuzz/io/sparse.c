/* Fuzzes the files of sparse tensors: FROSTT, ParTI, Tensor Toolbox, Matrix Market, CSV and .npy.
 */
#include "readers.h"

#include <singa/nonzeros.h>

#include <math.h>

enum { UNNAMED, FROSTT, MARKET, TABLE, NAME_BITS = 3 };
/* With GIVEN_COLUMNS, the names of the ids and of the values come first in the input. */
enum { GZIPPED = 4, GIVEN_COLUMNS = 8, DECIMAL_COMMA = 16 };

static const char *const names[] = {
    [UNNAMED] = "tensor", [FROSTT] = "tensor.tns", [MARKET] = "tensor.mtx", [TABLE] = "tensor.csv"};

/* The decompositions index their factors by these without a check. */
static void check_entries(const singa_nonzeros *tensor)
{
    for (int64_t entry = 0; entry < tensor->count; entry++) {
        FUZZ_REQUIRE(isfinite(tensor->values[entry]));
        for (int mode = 0; mode < tensor->shape.rank; mode++) {
            int64_t size = tensor->shape.sizes[mode];
            int64_t index =
                size > INT32_MAX ? tensor->wide_indices[mode][entry] : tensor->indices[mode][entry];
            FUZZ_REQUIRE(index >= 0 && index < size);
            FUZZ_REQUIRE(!tensor->ids[mode] || tensor->ids[mode][index]);
        }
    }
}

static bool run(singa_scope *scope, blob input)
{
    int form = fuzz_take_byte(&input);
    singa_nonzeros_options options = SINGA_NONZEROS_DEFAULTS;
    options.decimal_mark = form & DECIMAL_COMMA ? ',' : 0;
    if (form & GIVEN_COLUMNS) {
        blob ids = fuzz_take_part(&input);
        blob values = fuzz_take_part(&input);
        options.id_columns = ids.size > 0 ? fuzz_text(ids) : NULL;
        options.value_column = values.size > 0 ? fuzz_text(values) : NULL;
    }
    const char *path =
        fuzz_file(names[form & NAME_BITS], form & GZIPPED ? gzip_file(input) : input);
    singa_nonzeros *tensor = singa_load_nonzeros(scope, path, &options);
    if (!tensor)
        return false;
    if (!tensor->dense) {
        check_entries(tensor);
        singa_nonzeros_to_sparse(scope, tensor, SINGA_FLOAT64);
        fuzz_accepted(scope);
    }
    singa_nonzeros_destroy(tensor);
    return true;
}

static void seed(singa_scope *scope, void (*add)(blob input))
{
    (void)scope;
    add(led_by(FROSTT, BYTES("# note\n1 2 3 0.5\n2\t1 4000000000 -1e-3\r\n")));
    add(led_by(UNNAMED | GZIPPED, BYTES("0 1 7\n12345678 0 2.25\n")));
    add(led_by(UNNAMED, BYTES("3\n2 3 4\n1 1 1 1.5\n2 3 4 2\n")));
    add(led_by(UNNAMED, BYTES("sptensor\n2\n3 3\n2\n1 1 1.5\n3 2 2\n")));
    add(led_by(MARKET, BYTES("%%MatrixMarket matrix coordinate real symmetric\n% note\n"
                             "3 3 2\n1 1 0.5\n3 2 4\n")));
    add(led_by(MARKET, BYTES("%%MatrixMarket matrix array integer general\n2 2\n1\n0\n3\n4\n")));
    add(led_by(MARKET, BYTES("%%MatrixMarket matrix array real symmetric\n2 2\n1\n2\n3\n")));
    add(led_by(MARKET, BYTES("%%MatrixMarket matrix coordinate real skew-symmetric\n"
                             "2 2 1\n2 1 4\n")));
    add(led_by(MARKET, BYTES("%%MatrixMarket vector coordinate pattern general\n9 1\n2\n")));
    blob ratings = BYTES("user,item,rating\nann,\"a, b\",4.5\nbob,7,3\nann,7,1\n");
    add(led_by(TABLE, ratings));
    add(led_by(GIVEN_COLUMNS, joined(joined(BYTES("item,user"), BYTES("rating")), ratings)));
    add(led_by(UNNAMED, npy_file("<f4", "(2, 1, 2)", ARRAY(float, 1, 2, 3, 4))));
}

/* clang-format off */
static const char *const words[] = {
    "vector", "array", "coordinate", "pattern", "complex", "general", "skew-symmetric", "hermitian",
    "2147483647", "9223372036854775807", "4611686018427387904", "nan", "1e309", "1D+2", "\xff\xfe",
    "\xef\xbb\xbf", NULL};
/* clang-format on */

const fuzz_target sparse_target = {
    .name = "sparse",
    .run = run,
    .seed = seed,
    .words = words,
    .longest = 512,
};
