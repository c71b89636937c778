/* Attention between its products: from scores to weights, and back. A group takes one query's row,
 * in place. Each work-item reads back only what it wrote, so memory needs no barrier. */

/* attention.c makes these two structs. */
typedef struct queries {
    divisor in_head;
    divisor heads;
    long count; /* in all heads */
    long keys;
} queries;

typedef struct head_strides {
    long of[4];
} head_strides;

/* A kernel's parameter for a [B, H, L, ...] operand, and its row for a query. */
#define HEADS(name) BUFFER(name), head_strides name##_strides
#define ROW_OF(name, query) row_of(&shape, ADDRESS(number, name), &name##_strides, query)

#define EACH_RUN(column, end)                                                                      \
    for (long column = LOCAL_ID * LANES; column < (end); column += GROUP_SIZE * LANES)

#define LARGER_OF(a, b) ((b) > (a) ? (b) : (a))

#if GROUP_SIZE > 1
SINGA_PRIM_DEFINE_REDUCE(group_max, number, LARGER_OF)
SINGA_PRIM_DEFINE_REDUCE(group_sum, number, SINGA_PRIM_SUM)
#else
#define group_max(value, scratch) (value)
#define group_sum(value, scratch) (value)
#endif

INLINE long position_of(const queries *shape, long query)
{
    return query - quotient(query, shape->in_head) * shape->in_head.value;
}

INLINE row row_of(const queries *shape, GLOBAL number *first, const head_strides *steps, long query)
{
    long head = quotient(query, shape->in_head);
    long sample = quotient(head, shape->heads);
    return row_at(first + sample * steps->of[0] +
                      (head - sample * shape->heads.value) * steps->of[1] +
                      position_of(shape, query) * steps->of[2],
                  steps->of[3]);
}

/* Zeros in the lanes from `count` on. */
INLINE run first_lanes(run value, int count)
{
    if (count == LANES)
        return value;
    number lanes[LANES];
    lanes_of_run(value, lanes);
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = lane < count ? lanes[lane] : 0;
    return run_of_lanes(lanes);
}

INLINE number largest_lane(run value)
{
    number lanes[LANES];
    lanes_of_run(value, lanes);
    for (int lane = 1; lane < LANES; lane++)
        lanes[0] = LARGER_OF(lanes[0], lanes[lane]);
    return lanes[0];
}

INLINE number sum_of_lanes(run value)
{
    number lanes[LANES];
    lanes_of_run(value, lanes);
    for (int lane = 1; lane < LANES; lane++)
        lanes[0] += lanes[lane];
    return lanes[0];
}

/* scores = softmax(scale scores + mask) over the keys up to the diagonal, and 0 past it. A NaN
 * misses the maximum, but spoils the total. */
KERNEL void weigh(queries shape, BUFFER(scores), number scale, HEADS(mask), long diagonal)
{
    SHARED number scratch[GROUP_SIZE];
    FOR_EACH_GROUP(query, shape.count) {
        row own = row_at(ADDRESS(number, scores) + query * shape.keys, 1);
        row added = ROW_OF(mask, query);
        long seen = clamp(position_of(&shape, query) + diagonal + 1, 0L, shape.keys);

        run largest = (run)(-INFINITY);
        EACH_RUN(key, seen) {
            int count = lanes_before(seen, key);
            run score = scale * load_run(own, key, count);
            if (PRESENT(mask))
                score += load_run(added, key, count);
            store_run(own, key, count, score);
            largest = LARGER_OF(largest, score);
        }
        number best = group_max(largest_lane(largest), scratch);
        number shift = best == -INFINITY ? 0 : best;

        run powers = (run)0;
        EACH_RUN(key, seen) {
            int count = lanes_before(seen, key);
            run power = first_lanes(exp(load_run(own, key, count) - shift), count);
            store_run(own, key, lanes_before(shape.keys, key), power);
            powers += power;
        }
        number total = group_sum(sum_of_lanes(powers), scratch);
        number inverse = total == 0 ? 0 : 1 / total;

        EACH_RUN(key, shape.keys) {
            int count = lanes_before(shape.keys, key);
            store_run(own, key, count, key < seen ? inverse * load_run(own, key, count) : (run)0);
        }
    }
}

/* From the gradient of the weights to that of q k^T: scale weight (dweight - dy . y) */
KERNEL void weigh_gradient(queries shape, BUFFER(gradients), number scale, BUFFER(weights),
                           HEADS(y), HEADS(dy), long width)
{
    SHARED number scratch[GROUP_SIZE];
    FOR_EACH_GROUP(query, shape.count) {
        row result = ROW_OF(y, query);
        row incoming = ROW_OF(dy, query);
        run products = (run)0;
        EACH_RUN(column, width) {
            int count = lanes_before(width, column);
            run product = load_run(result, column, count) * load_run(incoming, column, count);
            products += first_lanes(product, count);
        }
        number mean = group_sum(sum_of_lanes(products), scratch);

        row own = row_at(ADDRESS(number, gradients) + query * shape.keys, 1);
        row weight = row_at(ADDRESS(number, weights) + query * shape.keys, 1);
        EACH_RUN(key, shape.keys) {
            int count = lanes_before(shape.keys, key);
            run excess = load_run(own, key, count) - mean;
            store_run(own, key, count, scale * (load_run(weight, key, count) * excess));
        }
    }
}
