/* Einstein summation, as a series of batched matrix products. */
#include "compose/compose.h"

#include <string.h>

/* A label is a letter's place in `letters`, or one of the axes under the ellipsis, which line up
 * from the right. A set of labels has a bit for each. */
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
enum { LETTERS = sizeof letters - 1, LABELS = LETTERS + SINGA_MAX_RANK };
typedef uint64_t label_set;
_Static_assert(LABELS <= 64, "a set of labels is one word");

struct term {
    singa_tensor *tensor;
    int rank;
    int labels[SINGA_MAX_RANK];
};

struct einsum {
    singa_scope *scope;
    struct term *terms;
    size_t count;
    struct term output;
    int64_t sizes[LABELS];
    int uses[LABELS];
};

static label_set set_of(const struct term *term)
{
    label_set set = 0;
    for (int axis = 0; axis < term->rank; axis++)
        set |= SLOT(term->labels[axis]);
    return set;
}

/* Of the first axis with that label, or the rank if there is none. */
static int axis_of(const struct term *term, int label)
{
    int axis = 0;
    while (axis < term->rank && term->labels[axis] != label)
        axis++;
    return axis;
}

static void append_label(singa_scope *scope, struct term *term, int label)
{
    if (term->rank == SINGA_MAX_RANK)
        refuse(scope, "a term would have more than %d axes", SINGA_MAX_RANK);
    else
        term->labels[term->rank++] = label;
}

/* In the order of the model's axes. */
static void append_labels(singa_scope *scope, struct term *term, const struct term *model,
                          label_set wanted)
{
    for (int axis = 0; axis < model->rank; axis++)
        if (wanted & SLOT(model->labels[axis]))
            append_label(scope, term, model->labels[axis]);
}

/* ---- Reading the equation ---- */

static void read_term(singa_scope *scope, const char *text, size_t length, int ellipsis_rank,
                      struct term *term)
{
    bool has_ellipsis = false;
    for (size_t at = 0; at < length; at++) {
        const char *letter = strchr(letters, text[at]);
        if (letter) {
            append_label(scope, term, (int)(letter - letters));
        } else if (!has_ellipsis && strncmp(text + at, "...", 3) == 0) {
            for (int label = LABELS - ellipsis_rank; label < LABELS; label++)
                append_label(scope, term, label);
            has_ellipsis = true;
            at += 2;
        } else if (text[at] != ' ') {
            refuse(scope, "the term \"%.*s\" may hold only letters and one ellipsis", (int)length,
                   text);
        }
    }
}

static void read_operand(struct einsum *einsum, const char *text, size_t length, struct term *term)
{
    singa_scope *scope = einsum->scope;
    const singa_tensor *x = term->tensor;
    struct term named = {0};
    read_term(scope, text, length, 0, &named);
    read_term(scope, text, length, rank_of(x) - named.rank, term);
    if (term->rank != rank_of(x))
        refuse(scope, "the term \"%.*s\" does not fit the shape %s", (int)length, text,
               SHAPE_TEXT(x));
    for (int axis = 0; axis < term->rank && !scope_failed(scope); axis++) {
        int label = term->labels[axis];
        int64_t size = size_of(x, axis);
        int64_t *known = &einsum->sizes[label];
        if (einsum->uses[label]++ == 0 || *known == 1)
            *known = size;
        if ((size != 1 && size != *known) || size != size_of(x, axis_of(term, label)))
            refuse(scope, "axis %d of %s differs in size from an earlier axis with its label", axis,
                   SHAPE_TEXT(x));
    }
}

/* `text` is NULL without an arrow: then the ellipsis is followed by the letters used once. */
static void read_output(struct einsum *einsum, const char *text)
{
    singa_scope *scope = einsum->scope;
    struct term *output = &einsum->output;
    int ellipsis_rank = 0;
    for (int label = LETTERS; label < LABELS; label++)
        ellipsis_rank += einsum->uses[label] > 0;
    const char *written = text ? text : "...";
    read_term(scope, written, strlen(written), ellipsis_rank, output);
    for (int label = 0; !text && label < LETTERS; label++)
        if (einsum->uses[label] == 1)
            append_label(scope, output, label);
    for (int axis = 0; axis < output->rank; axis++) {
        int label = output->labels[axis];
        if (einsum->uses[label] == 0 || axis_of(output, label) != axis)
            refuse(scope, "the output's label %c is repeated, or in no operand", letters[label]);
    }
}

static void read_equation(struct einsum *einsum, const char *text)
{
    const char *arrow = strstr(text, "->");
    const char *end = arrow ? arrow : text + strlen(text);
    for (size_t index = 0; index < einsum->count; index++) {
        const char *comma = memchr(text, ',', (size_t)(end - text));
        if ((comma != NULL) != (index + 1 < einsum->count)) {
            refuse(einsum->scope, "there must be one term for each of %zu operands", einsum->count);
            return;
        }
        read_operand(einsum, text, (size_t)((comma ? comma : end) - text), &einsum->terms[index]);
        text = comma ? comma + 1 : end;
    }
    read_output(einsum, arrow ? arrow + 2 : NULL);
}

/* ---- Computing ---- */

static singa_shape shape_for(const struct einsum *einsum, const struct term *term)
{
    singa_shape shape = {.rank = term->rank};
    for (int axis = 0; axis < term->rank; axis++)
        shape.sizes[axis] = einsum->sizes[term->labels[axis]];
    return shape;
}

/* A double, since a product that is only being considered may be past any integer. */
static double elements_of(const struct einsum *einsum, label_set set)
{
    double count = 1;
    for (int label = 0; label < LABELS; label++)
        if (set & SLOT(label))
            count *= (double)einsum->sizes[label];
    return count;
}

static void remove_label(struct term *term, int axis)
{
    term->rank--;
    for (; axis < term->rank; axis++)
        term->labels[axis] = term->labels[axis + 1];
}

/* Of two axes of one size. It takes the place of the first. */
static singa_tensor *diagonal(singa_scope *scope, singa_tensor *x, int first, int second)
{
    int64_t size = singa_tensor_size(x, first);
    for (int axis = second; axis > first + 1; axis--)
        x = singa_transpose(scope, x, axis - 1, axis);
    singa_shape merged = {0};
    for (int axis = 0; axis < singa_tensor_rank(x); axis++)
        if (axis != first + 1)
            merged.sizes[merged.rank++] = axis == first ? size * size : size_of(x, axis);
    return singa_slice(scope, singa_reshape(scope, x, merged), first, 0, INT64_MAX, size + 1);
}

/* Leaves each label on one axis at most. An axis of size 1 goes, which is how it broadcasts. */
static void simplify(singa_scope *scope, struct term *term)
{
    for (int axis = term->rank - 1; axis >= 0; axis--) {
        int first = axis_of(term, term->labels[axis]);
        if (singa_tensor_size(term->tensor, axis) == 1)
            term->tensor = singa_squeeze(scope, term->tensor, axis);
        else if (first != axis)
            term->tensor = diagonal(scope, term->tensor, first, axis);
        else
            continue;
        remove_label(term, axis);
    }
}

/* The labels of the output and of the terms other than these two. */
static label_set needed_beside(const struct einsum *einsum, size_t first, size_t second)
{
    label_set needed = set_of(&einsum->output);
    for (size_t index = 0; index < einsum->count; index++)
        if (index != first && index != second)
            needed |= set_of(&einsum->terms[index]);
    return needed;
}

static void sum_unneeded(singa_scope *scope, struct term *term, label_set needed)
{
    singa_axes axes = {0};
    for (int axis = term->rank - 1; axis >= 0; axis--) {
        if (!(needed & SLOT(term->labels[axis]))) {
            axes.axes[axes.count++] = axis;
            remove_label(term, axis);
        }
    }
    if (axes.count > 0)
        term->tensor = singa_sum(scope, term->tensor, axes, false);
}

/* The term's tensor with its axes in the model's order, then reshaped. */
static singa_tensor *arrange(singa_scope *scope, const struct term *term, const struct term *model,
                             singa_shape shape)
{
    singa_axes order = {0};
    for (int position = 0; position < model->rank; position++) {
        int axis = axis_of(term, model->labels[position]);
        if (axis < term->rank)
            order.axes[order.count++] = axis;
    }
    return singa_reshape(scope, singa_permute(scope, term->tensor, order), shape);
}

/* Three axes, one for each set. The labels that `a` has follow its order, so that both agree. */
static singa_tensor *as_matrices(const struct einsum *einsum, const struct term *term,
                                 const struct term *a, const label_set sets[3])
{
    struct term model = {0};
    singa_shape shape = {.rank = 3};
    for (int group = 0; group < 3; group++) {
        struct term members = {0};
        append_labels(einsum->scope, &members, sets[group] & set_of(a) ? a : term, sets[group]);
        singa_shape sizes = shape_for(einsum, &members);
        shape.sizes[group] = shape_count(&sizes);
        append_labels(einsum->scope, &model, &members, sets[group]);
    }
    return arrange(einsum->scope, term, &model, shape);
}

static struct term multiply(const struct einsum *einsum, const struct term *a, const struct term *b,
                            label_set needed)
{
    singa_scope *scope = einsum->scope;
    label_set shared = set_of(a) & set_of(b);
    label_set batch = shared & needed;
    label_set inner = shared & ~needed;
    label_set rows = set_of(a) & ~shared;
    label_set columns = set_of(b) & ~shared;
    struct term product = {0};
    append_labels(scope, &product, a, batch);
    append_labels(scope, &product, a, rows);
    append_labels(scope, &product, b, columns);

    singa_tensor *left = as_matrices(einsum, a, a, (label_set[]){batch, rows, inner});
    singa_tensor *right = as_matrices(einsum, b, a, (label_set[]){batch, inner, columns});
    singa_tensor *y = inner ? singa_matmul(scope, left, right) : MUL(left, right);
    product.tensor = singa_reshape(scope, y, shape_for(einsum, &product));
    return product;
}

/* Multiplies the two terms whose product is smallest, and so puts outer products off. */
static void multiply_best_pair(struct einsum *einsum)
{
    struct term *terms = einsum->terms;
    size_t best[2] = {0, 1};
    double smallest = INFINITY;
    for (size_t second = 1; second < einsum->count; second++) {
        for (size_t first = 0; first < second; first++) {
            label_set kept = (set_of(&terms[first]) | set_of(&terms[second])) &
                             needed_beside(einsum, first, second);
            if (elements_of(einsum, kept) < smallest) {
                smallest = elements_of(einsum, kept);
                best[0] = first;
                best[1] = second;
            }
        }
    }
    label_set needed = needed_beside(einsum, best[0], best[1]);
    terms[best[0]] = multiply(einsum, &terms[best[0]], &terms[best[1]], needed);
    terms[best[1]] = terms[--einsum->count];
}

static singa_tensor *compute(struct einsum *einsum, singa_dtype dtype)
{
    singa_scope *scope = einsum->scope;
    struct term *terms = einsum->terms;
    for (size_t index = 0; index < einsum->count; index++) {
        terms[index].tensor = singa_cast(scope, terms[index].tensor, dtype);
        simplify(scope, &terms[index]);
    }
    for (size_t index = 0; index < einsum->count; index++)
        sum_unneeded(scope, &terms[index], needed_beside(einsum, index, index));
    while (einsum->count > 1 && !scope_failed(scope))
        multiply_best_pair(einsum);
    if (scope_failed(scope))
        return NULL;
    return arrange(scope, &terms[0], &einsum->output, shape_for(einsum, &einsum->output));
}

singa_tensor *singa_einsum(singa_scope *scope, const char *equation, singa_tensor *const *operands,
                           size_t count)
{
    if (!equation || !operands || count == 0)
        return refuse(scope, "einsum: it needs an equation and at least one operand");
    for (size_t index = 0; index < count; index++)
        if (!check_tensor(scope, "einsum", operands[index]))
            return NULL;
    struct term *terms = calloc(count, sizeof *terms);
    if (!terms) {
        failure_out_of_memory(&scope->failure);
        return NULL;
    }
    for (size_t index = 0; index < count; index++)
        terms[index].tensor = operands[index];

    singa_mark mark = singa_scope_mark(scope);
    struct einsum einsum = {.scope = scope, .terms = terms, .count = count};
    read_equation(&einsum, equation);
    singa_tensor *y =
        scope_failed(scope) ? NULL : compute(&einsum, promote_dtypes(operands, count));
    free(terms);
    singa_fail_context(scope, "\"%s\"", equation);
    return conclude(scope, mark, "einsum", y);
}
