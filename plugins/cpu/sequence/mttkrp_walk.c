/* MTTKRP's loops, with a fibre's sum in registers. Rows are measured in bytes, so that one text
 * serves float32 and float64. */
#include "mttkrp.h"

enum {
    SUM_BLOCK = 256, /* a long fibre is summed in blocks of so many entries, to stay accurate */
    NARROW = 0       /* as a number of vectors: less than one */
};

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

/* Instrumenting every copy of the walk takes ten seconds, and shows nothing that one does not. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#undef ALWAYS_INLINE
#define ALWAYS_INLINE static __attribute__((noinline))
#endif

typedef double vector_double __attribute__((vector_size(VECTOR_BYTES)));

/* The first two are constants in each copy of the walk. Where the columns do not fill the last
 * vector, it overlaps the one before it, which is cheaper than a mask. */
typedef struct walk_form {
    bool is_double;
    int vectors;
    int64_t bytes;
} walk_form;

// NOLINTNEXTLINE(bugprone-macro-parentheses): `part` is declared here
#define EACH_VECTOR(part, form) UNROLL for (int part = 0; (part) < PARTS(form); (part)++)
#define PARTS(form) ((form).vectors + ((form).vectors == NARROW))

ALWAYS_INLINE int64_t place_of(walk_form form, int part)
{
    return part + 1 < form.vectors ? part * VECTOR_BYTES : form.bytes - VECTOR_BYTES;
}

ALWAYS_INLINE vector load(walk_form form, const char *row, int part)
{
    if (form.vectors == NARROW)
        return vector_load_partial((const float *)row, (int)(form.bytes / sizeof(float)));
    return vector_load((const float *)(row + place_of(form, part)));
}

ALWAYS_INLINE void store(walk_form form, char *row, int part, vector value)
{
    if (form.vectors == NARROW)
        vector_store_partial((float *)row, value, (int)(form.bytes / sizeof(float)));
    else
        vector_store((float *)(row + place_of(form, part)), value);
}

ALWAYS_INLINE vector splat_value(walk_form form, const void *values, int64_t entry)
{
    if (form.is_double)
        return (vector)(((const double *)values)[entry] - (vector_double){0});
    return vector_splat(((const float *)values)[entry]);
}

ALWAYS_INLINE vector plus(walk_form form, vector a, vector b)
{
    return form.is_double ? (vector)((vector_double)a + (vector_double)b) : a + b;
}

ALWAYS_INLINE vector times(walk_form form, vector a, vector b)
{
    return form.is_double ? (vector)((vector_double)a * (vector_double)b) : a * b;
}

ALWAYS_INLINE vector times_plus(walk_form form, vector a, vector b, vector c)
{
    if (!form.is_double)
        return vector_fma(a, b, c);
#if defined(ISA_AVX512) || defined(ISA_AVX2)
    return (vector)NATIVE(fmadd_pd)((vector_double)a, (vector_double)b, (vector_double)c);
#elif defined(ISA_NEON)
    return (vector)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
#else
    return plus(form, times(form, a, b), c);
#endif
}

ALWAYS_INLINE const char *row_of(const mttkrp_operands *from, const mttkrp_factor *factor,
                                 int64_t position)
{
    return factor->matrix + (uint32_t)factor->indices[position] * from->row_bytes;
}

ALWAYS_INLINE void prefetch(walk_form form, const mttkrp_operands *from,
                            const mttkrp_factor *factor, int64_t entry)
{
    if (!factor->prefetched)
        return;
    const char *row = row_of(from, factor, entry);
    EACH_VECTOR (part, form)
        if (part * VECTOR_BYTES % CACHE_LINE == 0)
            __builtin_prefetch(row + (ptrdiff_t)part * VECTOR_BYTES);
    __builtin_prefetch(row + form.bytes - 1);
}

/* sums += the value times its rows of the last `count` factors, for each of these entries */
ALWAYS_INLINE void add_entries(walk_form form, const mttkrp_operands *from, int count,
                               cpu_range entries, int64_t ahead, vector *sums)
{
    const mttkrp_factor *leaves = from->factors + from->shared_count;
    for (int64_t entry = entries.begin; entry < entries.end; entry++) {
        vector value = splat_value(form, from->values, entry);
        vector terms[WALK_VECTORS];
        EACH_VECTOR (part, form)
            terms[part] = value;
        for (int which = 1; which < count; which++) {
            prefetch(form, from, &leaves[which], entry + ahead);
            const char *row = row_of(from, &leaves[which], entry);
            EACH_VECTOR (part, form)
                terms[part] = times(form, terms[part], load(form, row, part));
        }
        prefetch(form, from, leaves, entry + ahead);
        const char *row = row_of(from, leaves, entry);
        EACH_VECTOR (part, form)
            sums[part] = times_plus(form, terms[part], load(form, row, part), sums[part]);
    }
}

ALWAYS_INLINE void scale_by_shared(walk_form form, const mttkrp_operands *from, int64_t fibre,
                                   vector *sums)
{
    for (int which = 0; which < from->shared_count; which++) {
        const char *row = row_of(from, &from->factors[which], fibre);
        EACH_VECTOR (part, form)
            sums[part] = times(form, sums[part], load(form, row, part));
    }
}

/* Every load comes before the stores, since the last two vectors may overlap. */
ALWAYS_INLINE void put_sums(walk_form form, char *row, bool add, vector *sums)
{
    if (add) {
        EACH_VECTOR (part, form)
            sums[part] = plus(form, sums[part], load(form, row, part));
    }
    EACH_VECTOR (part, form)
        store(form, row, part, sums[part]);
}

static void clear_rows(const mttkrp_operands *from, cpu_range rows, int64_t bytes)
{
    for (int64_t row = rows.begin; row < rows.end; row++)
        memset(from->y + row * from->row_bytes, 0, bytes);
}

/* Rows of y are cleared as the walk reaches them, which spares a pass over y. */
ALWAYS_INLINE void walk(walk_form form, const mttkrp_operands *from, const mttkrp_piece *piece)
{
    int leaves = from->factor_count - from->shared_count;
    int64_t fibre = piece->first_fibre;
    int64_t first_row = from->rows[fibre];
    int64_t unwritten = from->accumulates ? piece->end_row : first_row + 1;
    for (cpu_range run = piece->entries; run.begin < piece->entries.end; run.begin = run.end) {
        int64_t row = from->rows[fibre];
        int64_t fibre_end = from->offsets[fibre + 1];
        run.end = smaller(smaller(fibre_end, piece->entries.end), run.begin + SUM_BLOCK);
        if (unwritten < row)
            clear_rows(from, (cpu_range){unwritten, row}, form.bytes);
        vector sums[WALK_VECTORS];
        EACH_VECTOR (part, form)
            sums[part] = vector_splat(0);
        /* With a constant count, the terms need no registers of their own. */
        if (leaves == 2)
            add_entries(form, from, 2, run, piece->ahead, sums);
        else if (leaves == 1)
            add_entries(form, from, 1, run, piece->ahead, sums);
        else
            add_entries(form, from, leaves, run, piece->ahead, sums);
        scale_by_shared(form, from, fibre, sums);

        char *target = row == first_row ? piece->carry : from->y + row * from->row_bytes;
        put_sums(form, target, row < unwritten, sums);
        unwritten = larger(unwritten, row + 1);
        fibre += run.end == fibre_end;
    }
    clear_rows(from, (cpu_range){unwritten, piece->end_row}, form.bytes);
}

#define DEFINE_WALK(vectors)                                                                       \
    static void walk_##vectors(const mttkrp_operands *restrict from,                               \
                               const mttkrp_piece *restrict piece, int64_t bytes)                  \
    {                                                                                              \
        if (from->is_double)                                                                       \
            walk((walk_form){true, vectors, bytes}, from, piece);                                  \
        else                                                                                       \
            walk((walk_form){false, vectors, bytes}, from, piece);                                 \
    }
DEFINE_WALK(0)
DEFINE_WALK(1)
DEFINE_WALK(2)
DEFINE_WALK(3)
DEFINE_WALK(4)
DEFINE_WALK(5)
DEFINE_WALK(6)
DEFINE_WALK(7)
DEFINE_WALK(8)

void ISA(mttkrp_walk)(const mttkrp_operands *operands, const mttkrp_piece *piece, cpu_range bytes)
{
    static void (*const walks[])(const mttkrp_operands *, const mttkrp_piece *, int64_t) = {
        walk_0, walk_1, walk_2, walk_3, walk_4, walk_5, walk_6, walk_7, walk_8};
    mttkrp_operands moved = *operands;
    mttkrp_piece moved_piece = *piece;
    for (int which = 0; which < moved.factor_count; which++)
        moved.factors[which].matrix += bytes.begin;
    moved.y += bytes.begin;
    moved_piece.carry += bytes.begin;
    int64_t length = bytes.end - bytes.begin;
    int64_t vectors = length < VECTOR_BYTES ? NARROW : divide_up(length, VECTOR_BYTES);
    walks[vectors](&moved, &moved_piece, length);
}
