/* Random files of several blocks, against the entries that they were printed from, with strtod for
 * the values. Each rank writes its own copy from the same seed. */
#include "sparse.h"

#include <inttypes.h>
#include <math.h>
#include <zlib.h>

enum { ENTRIES = 36000, COLUMNS = 180, MOST_MODES = 4 };

typedef enum kind { FROM_ONE, FROM_ZERO, TOOLBOX, MARKET_ARRAY, TABLE, KIND_COUNT } kind;

static singa_comm *comm;

static struct {
    singa_shape shape;
    int64_t indices[ENTRIES][MOST_MODES];
    double values[ENTRIES];
    int64_t lines[ENTRIES];
} planted;

/* Only the last entry shows the base and the shape, and a size that needs 64 bits. */
static void plant_indices(kind form)
{
    planted.shape = form == MARKET_ARRAY ? SINGA_SHAPE(ENTRIES / COLUMNS, COLUMNS)
                    : form == TABLE      ? SINGA_SHAPE(1000, 7)
                                         : SINGA_SHAPE(INT64_C(1) << 40, 90, 1 << 30, 5);
    const int64_t *sizes = planted.shape.sizes;
    for (int entry = 0; entry < ENTRIES; entry++) {
        int64_t *index = planted.indices[entry];
        for (int mode = 0; mode < planted.shape.rank; mode++) {
            int64_t most = sizes[mode] > 100 ? INT64_C(1) << tap_random_between(1, 29) : 3;
            index[mode] = entry + 1 < ENTRIES ? tap_random_between(1, most) : sizes[mode] - 1;
        }
        if (form == MARKET_ARRAY || form == TABLE) {
            index[0] = entry % sizes[0];
            index[1] = entry / sizes[0] % sizes[1];
        }
    }
    if (form == FROM_ZERO) {
        planted.indices[ENTRIES - 2][1] = 0;
    }
}

static void print_value(char text[static 40], int entry)
{
    double value = tap_random_real(-1000, 1000);
    int digits = (int)tap_random_between(0, 17);
    if (entry % 2)
        snprintf(text, 40, "%.*f", digits, value);
    else
        snprintf(text, 40, "%.*e", digits, value);
    planted.values[entry] = strtod(text, NULL);
}

/* The entries from `first_bad` on, if there are any, have NaN for a value now and then. */
static const char *plant(kind form, bool is_gzipped, int first_bad)
{
    static const char *const headers[KIND_COUNT] = {
        "# a\n#\n", "# a\n#\n", "sptensor\n4\n1099511627776 90 1073741824 5\n36000\n",
        "%%MatrixMarket matrix array real general\n200 180\n", "user,film,rating\n"};
    static const char *const gaps[] = {" ", " ", "\t", "  "};
    static const char *const endings[] = {"\n", "\n", "\n", "\r\n", "\r\n", " \n", "\r"};
    plant_indices(form);
    gzFile file = gzopen("random", is_gzipped ? "w1" : "wT");
    gzputs(file, headers[form]);
    int64_t line = form == TOOLBOX ? 5 : form == TABLE ? 2 : 3;
    for (int entry = 0; entry < ENTRIES; entry++) {
        if (form != TABLE && tap_random() % 500 == 0) {
            gzputs(file, "# 1 2 3\n\n");
            line += 2;
        }
        for (int mode = 0; form != MARKET_ARRAY && mode < planted.shape.rank; mode++)
            gzprintf(file, "%" PRId64 "%s", planted.indices[entry][mode] + (form != FROM_ZERO),
                     form == TABLE ? "," : gaps[tap_random() % COUNT_OF(gaps)]);
        char value[40];
        print_value(value, entry);
        gzputs(file, entry >= first_bad && (entry - first_bad) % 1000 == 0 ? "nan" : value);
        gzputs(file, endings[tap_random() % COUNT_OF(endings)]);
        planted.lines[entry] = line++;
    }
    gzclose(file);
    return "random";
}

static singa_nonzeros *read_share(const char *path)
{
    singa_nonzeros_options options = SINGA_NONZEROS_DEFAULTS;
    options.comm = comm;
    return singa_load_nonzeros(scope, path, &options);
}

static int64_t sum_over_ranks(int64_t number)
{
    singa_tensor *tensor = singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(1), &number);
    singa_comm_all_reduce(scope, comm, tensor, SINGA_REDUCE_SUM, NULL);
    singa_read(scope, tensor, &number, sizeof number);
    return number;
}

static bool is_planted(const singa_nonzeros *x, int64_t entry, int place)
{
    bool is_same = x->values[entry] == planted.values[place];
    for (int mode = 0; mode < x->shape.rank; mode++)
        is_same &= index_of(x, mode, entry) == planted.indices[place][mode];
    return is_same;
}

/* A share keeps the file's order, and the shares' places add up to all places. */
static void check_share(const singa_nonzeros *x, kind form)
{
    CHECK_EQUAL(x->index_base, form != FROM_ZERO && form != TABLE);
    CHECK_CONTAINS(singa_format_shape(x->shape).text, singa_format_shape(planted.shape).text);
    CHECK_EQUAL(x->total, ENTRIES);
    CHECK(singa_comm_size(comm) == 1 || x->count < ENTRIES);
    int64_t entry = 0;
    int64_t places = 0;
    for (int place = 0; place < ENTRIES && entry < x->count; place++) {
        if (is_planted(x, entry, place)) {
            entry++;
            places += place;
        }
    }
    CHECK_EQUAL(entry, x->count);
    CHECK_EQUAL(sum_over_ranks(places), (int64_t)ENTRIES * (ENTRIES - 1) / 2);
    if (form == TABLE)
        CHECK(strcmp(x->ids[0][999], "1000") == 0 && strcmp(x->mode_names[1], "film") == 0);
}

static void shares_hold_every_entry_once(void)
{
    for (kind form = 0; form < KIND_COUNT; form++) {
        singa_nonzeros *x = read_share(plant(form, form == TOOLBOX, ENTRIES));
        if (CHECK_OK(scope))
            check_share(x, form);
        singa_scope_clear_error(scope);
        singa_nonzeros_destroy(x);
    }
}

static void the_first_bad_line_is_named(void)
{
    for (int round = 0; round < 2; round++) {
        int first_bad = (int)tap_random_between(ENTRIES / 3, ENTRIES / 2);
        CHECK(!read_share(plant(FROM_ONE, round, first_bad)));
        char expected[64];
        snprintf(expected, sizeof expected, "random: line %" PRId64 ": the value \"nan\"",
                 planted.lines[first_bad]);
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, expected);
    }
    CHECK(!read_share(write_text("small", "2\n3 3\n3 1 1\n1 1 1\n1 1 1\n1 1 1\n1 0 1\n")));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "small: line 3: the index 3 is outside mode 1");
    if (singa_comm_rank(comm) + 1 == singa_comm_size(comm))
        remove("small");
    CHECK(!read_share("small"));
    CHECK_FAILS(scope, SINGA_ERROR_IO, "small: cannot open it");
}

static void a_share_may_be_empty(void)
{
    singa_nonzeros *x = read_share(write_text("small", "2 3 4"));
    if (CHECK_OK(scope)) {
        CHECK(x->indices[1] && x->values && x->shape.sizes[1] == 3 && x->total == 1);
        CHECK_EQUAL(sum_over_ranks(x->count), 1);
    }
    singa_nonzeros_destroy(x);
}

static void a_dense_share_is_a_run_of_rows(void)
{
    enum { ROWS = 1001, WIDTH = 700 };
    static float values[ROWS * WIDTH];
    static float kept[ROWS * WIDTH];
    for (int index = 0; index < ROWS * WIDTH; index++)
        values[index] = (float)index;
    blob data = blob_of(values, sizeof values);
    singa_nonzeros *x = read_share(write_file("dense", npy_file("<f4", "(1001, 700)", data)));
    if (CHECK_OK(scope)) {
        singa_read(scope, x->dense, kept, x->count * sizeof *kept);
        CHECK(memcmp(kept, values + x->dense_start * WIDTH, x->count * sizeof *kept) == 0);
        int64_t end = x->dense_start + x->count / WIDTH;
        CHECK_EQUAL(sum_over_ranks(end * end - x->dense_start * x->dense_start), ROWS * ROWS);
        CHECK_EQUAL(x->total, ROWS * WIDTH);
    }
    singa_nonzeros_destroy(x);
}

void run_random(singa_comm *world)
{
    comm = world;
    RUN(shares_hold_every_entry_once);
    RUN(the_first_bad_line_is_named);
    RUN(a_share_may_be_empty);
    RUN(a_dense_share_is_a_run_of_rows);
}
