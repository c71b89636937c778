/* Times an ONNX model through the public API, for onnx_compare.py:
 *     onnx_timer MODEL TENSORS.npz BACKEND THREADS
 * The tensors are the inputs, by name, and "expected" for the first output. It reports once it is
 * warm, and then times as many runs as each line of its input asks for. */
#include "gauges.h"

#include <singa/singa.h>

#include <stdio.h>
#include <stdlib.h>

/* The second run packs the weights for good. */
enum { MOST_INPUTS = 8, MOST_RUNS = 1000, WARM_UP_RUNS = 3 };

/* A tensor, and the caller's own memory that each run copies to or from it. */
typedef struct port {
    singa_tensor *tensor;
    void *data;
    size_t bytes;
} port;

typedef struct session {
    singa_scope *scope;
    singa_module *model;
    singa_plan *plan;
    port inputs[MOST_INPUTS];
    size_t input_count;
    port output;
} session;

static void require_sound(const singa_scope *scope)
{
    require(singa_scope_status(scope) == SINGA_OK, singa_scope_error(scope));
}

static port port_for(singa_scope *scope, singa_tensor *tensor)
{
    require_sound(scope);
    size_t bytes = singa_tensor_count(tensor) * singa_dtype_size(singa_tensor_dtype(tensor));
    port result = {tensor, malloc(bytes), bytes};
    require(result.data != NULL, "out of memory");
    return result;
}

static singa_tensor *forward(const session *self)
{
    singa_tensor *inputs[MOST_INPUTS];
    singa_tensor *output;
    for (size_t index = 0; index < self->input_count; index++)
        inputs[index] = self->inputs[index].tensor;
    singa_forward_all(self->scope, self->model, inputs, self->input_count, &output, 1,
                      SINGA_EVALUATION);
    return output;
}

static void open_session(session *self, const char *path, singa_archive *tensors)
{
    singa_scope *scope = self->scope;
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.for_inference = true;
    self->model = singa_load_model(scope, path, &options);
    for (const singa_port *input; (input = singa_module_input(self->model, self->input_count));) {
        require(self->input_count < MOST_INPUTS, "the model has too many inputs");
        port *own = &self->inputs[self->input_count++];
        *own = port_for(scope, singa_archive_load(scope, tensors, input->name));
        singa_read(scope, own->tensor, own->data, own->bytes);
    }
    singa_recording_begin(scope);
    singa_tensor *output = singa_retain(forward(self));
    self->plan = singa_recording_end(scope, NULL);
    self->output = port_for(scope, output);
}

static void close_session(session *self)
{
    for (size_t index = 0; index < self->input_count; index++)
        free(self->inputs[index].data);
    free(self->output.data);
    singa_release(self->output.tensor);
    singa_plan_destroy(self->plan);
    singa_module_destroy(self->model);
    singa_scope_destroy(self->scope);
}

static void run(const session *self, bool eagerly)
{
    singa_scope *scope = self->scope;
    singa_mark mark = singa_scope_mark(scope);
    for (const port *input = self->inputs; input < self->inputs + self->input_count; input++)
        singa_write(scope, input->tensor, input->data, input->bytes);
    if (!eagerly)
        singa_replay(scope, self->plan);
    singa_read(scope, eagerly ? forward(self) : self->output.tensor, self->output.data,
               self->output.bytes);
    singa_scope_unwind(scope, mark, NULL);
    require_sound(scope);
}

static double median_time(const session *self, long runs, bool eagerly)
{
    double times[MOST_RUNS];
    for (long index = 0; index < runs; index++) {
        double start = seconds_now();
        run(self, eagerly);
        times[index] = 1e3 * (seconds_now() - start);
    }
    return median(times, runs);
}

static void report(const session *self, singa_tensor *expected, long runs)
{
    singa_scope *scope = self->scope;
    require(runs >= 1 && runs <= MOST_RUNS, "the number of runs is out of range");
    double eager = median_time(self, runs, true);
    double replayed = median_time(self, runs, false);
    singa_tensor *errors = singa_abs(scope, singa_sub(scope, self->output.tensor, expected));
    double error = singa_item(scope, singa_max(scope, errors, SINGA_ALL_AXES, false));
    require_sound(scope);
    printf("{\"backend\": \"%s\", \"threads\": %d, \"step_ms\": %g, \"eager_ms\": %g, \"error\": "
           "\"%g\"}\n",
           singa_scope_backend(scope), singa_scope_threads(scope), replayed, eager, error);
    fflush(stdout);
}

int main(int count, char **arguments)
{
    require(count == 5, "usage: onnx_timer MODEL TENSORS.npz BACKEND THREADS");
    singa_set_threads((int)strtol(arguments[4], NULL, 10));
    session self = {.scope = singa_scope_create(*arguments[3] ? arguments[3] : NULL)};
    singa_archive *tensors = singa_archive_open(self.scope, arguments[2]);
    singa_tensor *expected = singa_archive_load(self.scope, tensors, "expected");
    open_session(&self, arguments[1], tensors);
    singa_archive_close(tensors);

    report(&self, expected, WARM_UP_RUNS);
    for (char line[32]; fgets(line, sizeof line, stdin);)
        report(&self, expected, strtol(line, NULL, 10));
    close_session(&self);
    return 0;
}
