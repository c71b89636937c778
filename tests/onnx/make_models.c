/* Writes the models and tensors for commands.sh into the current folder. */
#include "message.h"

enum { ROWS = 100 }; /* more than singa run's usual batch */

/* A linear classifier of colour images of 4 by 4. */
static blob small_classifier(int64_t batch)
{
    return MODEL(input("x", FLOAT, SINGA_SHAPE(batch, 3, 4, 4)), weights("w", SINGA_SHAPE(48, 4)),
                 node("flat = Flatten x"), node("y = MatMul flat w"), output("y"));
}

static blob tensor_file(enum element type, singa_shape shape, blob data)
{
    return JOIN(tensor_head("", type, shape), bytes_field(9, data));
}

int main(void)
{
    write_file("classifier.onnx", classifier());
    write_file("small.onnx", small_classifier(-1));
    write_file("fixed.onnx", small_classifier(1));
    write_file("sums.onnx",
               MODEL(input("x", FLOAT, SINGA_SHAPE(-1, 1)), input("axis", INT64, SINGA_SHAPE(1)),
                     node("y = CumSum x axis"), node("z = Neg y"), output("y"), output("z")));
    float ones[ROWS];
    for (int row = 0; row < ROWS; row++)
        ones[row] = 1;
    write_file("ones.pb", tensor_file(FLOAT, SINGA_SHAPE(ROWS, 1), blob_of(ones, sizeof ones)));
    write_file("axis.pb", tensor_file(INT64, SINGA_SHAPE(1), ARRAY(int64_t, 0)));
    return 0;
}
