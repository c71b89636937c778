/* One time of a recurrent layer, or of its gradient: all but the products. A work-item takes a run
 * of one sequence's units. */

/* recurrent.c makes these two structs. */
typedef struct moment {
    divisor runs; /* in a row */
    long tasks;
    long width;
    long time;
    long length_stride;
    long cell;
} moment;

typedef struct matrix_strides {
    long down;
    long across;
} matrix_strides;

/* A kernel's parameter for a [B, H] or [B, G H] operand, and its part in a task. */
#define MATRIX(name) BUFFER(name), matrix_strides name##_strides
#define ROW_OF(name)                                                                               \
    row_at(ADDRESS(number, name) + own.sequence * name##_strides.down, name##_strides.across)
#define LOAD_GATE(name, gate) load_run(ROW_OF(name), own.column + (gate) * now.width, own.count)
#define STORE_GATE(name, gate, value)                                                              \
    store_run(ROW_OF(name), own.column + (gate) * now.width, own.count, value)
#define LOAD(name) LOAD_GATE(name, 0)
#define STORE(name, value) STORE_GATE(name, 0, value)
#define UNLESS_ENDED(value) (own.has_ended ? (run)0 : (value))

typedef struct units {
    long sequence;
    long column;
    int count;
    bool has_ended;
} units;

INLINE units units_of(const moment *now, long task, const GLOBAL long *lengths)
{
    units own;
    own.sequence = quotient(task, now->runs);
    own.column = (task - own.sequence * now->runs.value) * LANES;
    own.count = lanes_before(now->width, own.column);
    own.has_ended = lengths && now->time >= lengths[own.sequence * now->length_stride];
    return own;
}

INLINE run sigmoid(run x)
{
    return 1 / (1 + exp(-x));
}

INLINE run through_sigmoid(run gradient, run y)
{
    return gradient * (y * (1 - y));
}

INLINE run through_tanh(run gradient, run y)
{
    return gradient * (1 - y * y);
}

/* `gates` comes with the input's product, and leaves with the gates. The gradient also needs
 * `kept_h`, the old h, and `kept_inner`: an LSTM's old c, or the hidden part of a GRU's new gate.
 * The next state may be in the place of the old one. */
KERNEL void advance(moment now, BUFFER(lengths), MATRIX(gates), MATRIX(kept_h), MATRIX(kept_inner),
                    MATRIX(from_hidden), MATRIX(h), MATRIX(c), MATRIX(next_h), MATRIX(next_c),
                    MATRIX(y))
{
    FOR_EACH(task, now.tasks) {
        units own = units_of(&now, task, ADDRESS(long, lengths));
        run old_h = LOAD(h);
        run first = LOAD_GATE(gates, 0) + LOAD_GATE(from_hidden, 0);
        run new_h;
        run inner = (run)0;
        if (now.cell == CELL_LSTM) {
            run input = sigmoid(first);
            run forget = sigmoid(LOAD_GATE(gates, 1) + LOAD_GATE(from_hidden, 1));
            run candidate = tanh(LOAD_GATE(gates, 2) + LOAD_GATE(from_hidden, 2));
            run output = sigmoid(LOAD_GATE(gates, 3) + LOAD_GATE(from_hidden, 3));
            inner = LOAD(c);
            run new_c = forget * inner + input * candidate;
            new_h = output * tanh(new_c);
            STORE(next_c, own.has_ended ? inner : new_c);
            STORE_GATE(gates, 0, input);
            STORE_GATE(gates, 1, forget);
            STORE_GATE(gates, 2, candidate);
            STORE_GATE(gates, 3, output);
        } else if (now.cell == CELL_GRU) {
            run reset = sigmoid(first);
            run update = sigmoid(LOAD_GATE(gates, 1) + LOAD_GATE(from_hidden, 1));
            inner = LOAD_GATE(from_hidden, 2);
            run candidate = tanh(LOAD_GATE(gates, 2) + reset * inner);
            new_h = (1 - update) * candidate + update * old_h;
            STORE_GATE(gates, 0, reset);
            STORE_GATE(gates, 1, update);
            STORE_GATE(gates, 2, candidate);
        } else {
            new_h = now.cell == CELL_TANH ? tanh(first) : first < 0 ? (run)0 : first;
            STORE(gates, new_h);
        }
        STORE(next_h, own.has_ended ? old_h : new_h);
        STORE(y, own.has_ended ? (run)0 : new_h);
        if (PRESENT(kept_h))
            STORE(kept_h, old_h);
        if (PRESENT(kept_inner))
            STORE(kept_inner, inner);
    }
}

/* From the gradients of y and of the new state, gives those of the two products, which differ only
 * in a GRU. `old_dh` lacks the path through the hidden weight, which a product adds. */
KERNEL void retreat(moment now, BUFFER(lengths), MATRIX(gates), MATRIX(kept_h), MATRIX(kept_inner),
                    MATRIX(to_input), MATRIX(to_hidden), MATRIX(dh), MATRIX(dc), MATRIX(old_dh),
                    MATRIX(old_dc), MATRIX(dy))
{
    FOR_EACH(task, now.tasks) {
        units own = units_of(&now, task, ADDRESS(long, lengths));
        run carried = LOAD(dh);
        run gradient = carried + LOAD(dy);
        run first = LOAD_GATE(gates, 0);
        run direct = (run)0;
        if (now.cell == CELL_LSTM) {
            run input = first;
            run forget = LOAD_GATE(gates, 1);
            run candidate = LOAD_GATE(gates, 2);
            run output = LOAD_GATE(gates, 3);
            run old_c = LOAD(kept_inner);
            run squashed = tanh(forget * old_c + input * candidate);
            run carried_c = LOAD(dc);
            run to_c = carried_c + through_tanh(gradient * output, squashed);
            STORE(old_dc, own.has_ended ? carried_c : to_c * forget);
            STORE_GATE(to_input, 0, UNLESS_ENDED(through_sigmoid(to_c * candidate, input)));
            STORE_GATE(to_input, 1, UNLESS_ENDED(through_sigmoid(to_c * old_c, forget)));
            STORE_GATE(to_input, 2, UNLESS_ENDED(through_tanh(to_c * input, candidate)));
            STORE_GATE(to_input, 3, UNLESS_ENDED(through_sigmoid(gradient * squashed, output)));
        } else if (now.cell == CELL_GRU) {
            run reset = first;
            run update = LOAD_GATE(gates, 1);
            run candidate = LOAD_GATE(gates, 2);
            run to_candidate = through_tanh(gradient * (1 - update), candidate);
            run to_reset = through_sigmoid(to_candidate * LOAD(kept_inner), reset);
            run to_update = through_sigmoid(gradient * (LOAD(kept_h) - candidate), update);
            direct = gradient * update;
            STORE_GATE(to_input, 0, UNLESS_ENDED(to_reset));
            STORE_GATE(to_input, 1, UNLESS_ENDED(to_update));
            STORE_GATE(to_input, 2, UNLESS_ENDED(to_candidate));
            STORE_GATE(to_hidden, 0, UNLESS_ENDED(to_reset));
            STORE_GATE(to_hidden, 1, UNLESS_ENDED(to_update));
            STORE_GATE(to_hidden, 2, UNLESS_ENDED(to_candidate * reset));
        } else {
            run rectified = first <= 0 ? (run)0 : gradient;
            run to_sum = now.cell == CELL_TANH ? through_tanh(gradient, first) : rectified;
            STORE(to_input, UNLESS_ENDED(to_sum));
        }
        STORE(old_dh, own.has_ended ? carried : direct);
    }
}
