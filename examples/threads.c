/* Prediction from several threads. They share one loaded model, and each has a scope of its own.
 * The model, which is trained and saved first, tells which of four numbers is the largest.
 *
 *     ./threads model.safetensors */
#include <pthread.h>
#include <singa/singa.h>
#include <stdio.h>

enum { NUMBERS = 4, THREADS = 4, BATCH = 64, STEPS = 200 };

static void train_and_save(singa_scope *scope, const char *path)
{
    singa_module *model = singa_linear_layer(scope, NUMBERS, NUMBERS, true);
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.rate = 1;
    singa_trainer *trainer = singa_trainer_create(scope, model, &recipe);
    for (int step = 0; step < STEPS; step++) {
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *x = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(BATCH, NUMBERS));
        singa_train_step(scope, trainer, x, singa_argmax(scope, x, 1, false));
        singa_scope_unwind(scope, mark, NULL);
    }
    singa_save_model(scope, path, model);
    singa_trainer_destroy(trainer);
    singa_module_destroy(model);
}

typedef struct request {
    const singa_module *model;
    float numbers[NUMBERS];
    double answer;
    bool is_answered;
} request;

static void *serve(void *argument)
{
    request *asked = argument;
    singa_scope *scope = singa_scope_create(NULL);
    singa_tensor *x =
        singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(1, NUMBERS), asked->numbers);
    singa_tensor *logits = singa_predict(scope, asked->model, x);
    asked->answer = singa_item(scope, singa_argmax(scope, logits, 1, false));
    asked->is_answered = singa_scope_status(scope) == SINGA_OK;
    singa_scope_destroy(scope);
    return NULL;
}

/* Returns the number of requests that were answered. */
static int serve_at_once(const singa_module *model)
{
    request requests[THREADS];
    pthread_t threads[THREADS];
    int started = 0;
    for (; started < THREADS; started++) {
        requests[started] = (request){.model = model};
        requests[started].numbers[NUMBERS - 1 - started] = 1;
        if (pthread_create(&threads[started], NULL, serve, &requests[started]) != 0)
            break;
    }
    int answered = 0;
    for (int index = 0; index < started; index++) {
        pthread_join(threads[index], NULL);
        printf("thread %d: the largest is at %.0f\n", index, requests[index].answer);
        answered += requests[index].is_answered;
    }
    return answered;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s NEW_MODEL_FILE\n", argv[0]);
        return 2;
    }
    singa_scope *scope = singa_scope_create(NULL);
    train_and_save(scope, argv[1]);

    singa_module *model = singa_load_model(scope, argv[1], NULL);
    int failed = !model || serve_at_once(model) < THREADS;
    if (failed)
        fprintf(stderr, "%s\n", model ? "a thread failed" : singa_scope_error(scope));
    singa_module_destroy(model);
    singa_scope_destroy(scope);
    return failed;
}
