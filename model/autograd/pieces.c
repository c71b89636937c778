/* Puts a tensor's gradient together from the gradients of its slices. */
#include "node.h"

#include <stdlib.h>

struct piece {
    struct piece *next;
    singa_view_parameters slice;
    singa_tensor *gradient;
};

void replace_tensor(singa_tensor **place, singa_tensor *tensor)
{
    singa_retain(tensor);
    singa_release(*place);
    *place = tensor;
}

void port_add_piece(singa_scope *scope, struct port *port, const singa_view_parameters *slice,
                    singa_tensor *gradient)
{
    struct piece *piece = allocate(scope, 1, sizeof *piece);
    if (piece) {
        *piece = (struct piece){port->pieces, *slice, singa_retain(gradient)};
        port->pieces = piece;
    }
}

/* The list is in the order in which the slices were taken. Those of a split or of a loop over an
 * axis follow one another, and then need neither zeros nor sums. */
static bool pieces_tile(const struct port *port)
{
    int axis = port->pieces->slice.axis;
    int64_t covered = 0;
    for (const struct piece *piece = port->pieces; piece; piece = piece->next) {
        if (piece->slice.axis != axis || piece->slice.start != covered || piece->slice.step != 1)
            return false;
        covered += piece->slice.length;
    }
    return !port->gradient && covered == port->shape.sizes[axis];
}

static void join_pieces(singa_scope *scope, struct port *port)
{
    singa_mark mark = singa_scope_mark(scope);
    bool tile = pieces_tile(port);
    singa_tensor *whole = singa_empty(scope, port->dtype, port->shape);
    if (!tile)
        singa_assign(scope, whole, port->gradient ? port->gradient : singa_scalar(scope, 0));
    replace_tensor(&port->gradient, whole);
    singa_scope_unwind(scope, mark, NULL);

    while (port->pieces) {
        struct piece *piece = port->pieces;
        singa_tensor *place = APPLY(scope, SINGA_OP_SLICE, &piece->slice, whole);
        singa_assign(scope, place,
                     tile ? piece->gradient : singa_add(scope, place, piece->gradient));
        singa_scope_unwind(scope, mark, NULL);
        port->pieces = piece->next;
        singa_release(piece->gradient);
        free(piece);
    }
}

void port_join_pieces(singa_scope *scope, struct port *port)
{
    if (port->pieces) {
        singa_scope *home = singa_scope_enter(scope, port->pieces->gradient);
        join_pieces(home, port);
        singa_scope_leave(scope, home);
    }
}
