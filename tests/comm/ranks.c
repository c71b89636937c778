/* ranks BACKEND...: one rank of a job of three or more, in which the library starts MPI. */
#include "trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static singa_scope *scope;
static singa_comm *comm; /* whose pieces are so small that most tensors need several */
static int rank;
static int size;

static void ranks_match_the_launcher(void)
{
    char text[16];
    snprintf(text, sizeof text, "%d", rank);
    const char *told = getenv("OMPI_COMM_WORLD_RANK");
    CHECK(told && strcmp(text, told) == 0);
    CHECK(size >= 3 && singa_comm_host_size(comm) == size && singa_comm_host_rank(comm) == rank);
}

static void collectives_in_small_pieces(void)
{
    try_collectives(scope, comm, (trial_limits){tap_is_quick() ? 6 : 30, 40, true, true});
}

/* These pass the sizes at which MPI waits for the receiver. */
static void collectives_in_large_pieces(void)
{
    singa_comm *wide = singa_comm_open(scope, NULL);
    try_collectives(scope, wide, (trial_limits){tap_is_quick() ? 1 : 3, 20000, false, true});
    singa_comm_close(scope, wide);
    CHECK_OK(scope);
}

static singa_tensor *message_of(int sender, int number)
{
    int64_t values[3 * 40];
    for (int index = 0; index < 3 * 40; index++)
        values[index] = 1000000 * sender + 1000 * number + index;
    /* The first is the longest, so that the later ones could overtake it. */
    singa_tensor *rows =
        singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(40 - 20 * number, 3), values);
    return singa_transpose(scope, rows, 0, 1);
}

static void check_message(const singa_message *message, int sender, int number)
{
    int64_t got[3 * 40] = {0};
    int64_t wanted[3 * 40] = {0};
    char text[32];
    snprintf(text, sizeof text, "number %d", number);
    size_t bytes = sizeof *got * 3 * (size_t)(40 - 20 * number);
    singa_read(scope, message->tensor, got, bytes);
    singa_read(scope, message_of(sender, number), wanted, bytes);
    CHECK_OK(scope);
    CHECK_EQUAL(message->source, sender);
    CHECK(singa_tensor_dtype(message->tensor) == SINGA_INT64);
    CHECK(singa_tensor_rank(message->tensor) == 2 && singa_tensor_size(message->tensor, 0) == 3);
    CHECK(memcmp(got, wanted, sizeof got) == 0 && strcmp(message->metadata, text) == 0);
}

static void messages_keep_their_order(void)
{
    enum { COUNT = 3 };
    int previous = (rank + size - 1) % size;
    singa_transfer *sends[COUNT];
    singa_transfer *receives[COUNT];
    singa_message messages[COUNT];
    for (int number = 0; number < COUNT; number++) {
        char text[32];
        snprintf(text, sizeof text, "number %d", number);
        singa_comm_send(scope, comm, message_of(rank, number), text, (rank + 1) % size,
                        &sends[number]);
        singa_comm_receive(scope, comm, &messages[number], previous, &receives[number]);
    }
    singa_comm_barrier(scope, comm, NULL);
    for (int number = COUNT - 1; number >= 0; number--) {
        singa_transfer_wait(scope, receives[number]);
        singa_transfer_wait(scope, sends[number]);
        check_message(&messages[number], previous, number);
    }
}

static void a_receive_takes_any_rank(void)
{
    char text[SINGA_MESSAGE_METADATA_BYTES + 1] = {0};
    memset(text, 'x', SINGA_MESSAGE_METADATA_BYTES);
    singa_tensor *number = singa_tensor_from(scope, SINGA_INT32, SINGA_SCALAR_SHAPE, &rank);
    if (rank != 0) {
        singa_comm_send(scope, comm, number, text, 0, NULL);
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the metadata has 4096 bytes");
        singa_comm_send(scope, comm, number, text + 1, 0, NULL);
    }
    int seen = 1;
    for (int count = 1; rank == 0 && count < size; count++) {
        singa_message message;
        if (singa_comm_receive(scope, comm, &message, SINGA_ANY_RANK, NULL) != SINGA_OK)
            break;
        CHECK_NEAR(singa_item(scope, message.tensor), message.source, 0);
        CHECK(singa_tensor_rank(message.tensor) == 0 && strcmp(message.metadata, text + 1) == 0);
        seen |= 1 << message.source;
    }
    CHECK(rank != 0 || seen == (1 << size) - 1);
    singa_comm_barrier(scope, comm, NULL);
    CHECK_OK(scope);
}

static void unlike_calls_fail_everywhere_and_harm_nothing(void)
{
    int32_t values[] = {rank, 1, 1, 1};
    singa_tensor *tensor = singa_tensor_from(scope, SINGA_INT32, SINGA_SHAPE(4), values);
    singa_tensor *part = singa_slice(scope, tensor, 0, 0, rank == 2 ? 3 : 4, 1);
    singa_comm_all_reduce(scope, comm, part, SINGA_REDUCE_SUM, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "rank 2 called all_reduce of 3 int32 elements");
    singa_comm_broadcast(scope, comm, tensor, rank == 1, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT,
                "rank 1 called broadcast of 4 int32 elements from rank 1");
    if (rank == 0)
        singa_comm_barrier(scope, comm, NULL);
    else
        singa_comm_all_reduce(scope, comm, tensor, SINGA_REDUCE_MAX, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "rank 0 called barrier");
    singa_comm_all_to_all(scope, comm, singa_empty_like(scope, tensor), tensor, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "4 elements do not divide");

    singa_comm_all_reduce(scope, comm, tensor, SINGA_REDUCE_SUM, NULL);
    singa_read(scope, tensor, values, sizeof values);
    CHECK_OK(scope);
    CHECK(values[0] == size * (size - 1) / 2 && values[3] == size);
}

/* Every bit pattern meets others near it and far from it. The cpu backend's ops are the judge. */
static void check_narrow_sum(singa_comm *wide, singa_dtype dtype)
{
    enum { COUNT = 1 << 16 };
    static uint16_t bits[COUNT];
    singa_tensor *own = NULL;
    singa_tensor *total = NULL;
    for (int peer = 0; peer < size; peer++) {
        for (int index = 0; index < COUNT; index++)
            bits[index] =
                (uint16_t)(peer ? (uint64_t)index ^ (tap_random() & 0x8fff) : (uint64_t)index);
        singa_tensor *part = singa_tensor_from(scope, dtype, SINGA_SHAPE(COUNT), bits);
        singa_tensor *widened = singa_cast(scope, part, SINGA_FLOAT32);
        total = total ? singa_add(scope, total, widened) : widened;
        own = peer == rank ? part : own;
    }
    singa_comm_all_reduce(scope, wide, own, SINGA_REDUCE_SUM, NULL);
    const float *got = singa_tensor_data(scope, singa_cast(scope, own, SINGA_FLOAT32));
    const float *wanted =
        singa_tensor_data(scope, singa_cast(scope, singa_cast(scope, total, dtype), SINGA_FLOAT32));
    for (int index = 0; index < COUNT && CHECK_OK(scope); index++)
        if (!CHECK_NEAR(got[index], wanted[index], 0))
            break;
}

static void narrow_sums_round_once(void)
{
    singa_comm *wide = singa_comm_open(scope, NULL);
    check_narrow_sum(wide, SINGA_FLOAT16);
    check_narrow_sum(wide, SINGA_BFLOAT16);
    singa_comm_close(scope, wide);
    CHECK_OK(scope);
}

static void extremes_keep_nan_and_writes_are_counted(void)
{
    for (singa_reduction reduction = SINGA_REDUCE_MIN; reduction <= SINGA_REDUCE_MAX; reduction++) {
        float values[] = {1, 1, 1};
        values[rank % 3] = NAN;
        singa_tensor *tensor = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(3), values);
        uint64_t version = singa_tensor_version(tensor);
        singa_comm_all_reduce(scope, comm, tensor, reduction, NULL);
        singa_read(scope, tensor, values, sizeof values);
        CHECK(isnan(values[0]) && isnan(values[1]) && isnan(values[2]));
        CHECK(singa_tensor_version(tensor) > version);
    }
}

/* Rank 0 makes no call until rank 1's all-reduce has ended, which needs rank 0's share of it. */
static void transfers_advance_without_the_caller(void)
{
    const char *signal_file = "rank-1-is-done";
    const int most_naps = 300000;
    singa_transfer *transfer;
    singa_tensor *ones = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(100), 1);
    singa_comm_all_reduce(scope, comm, ones, SINGA_REDUCE_SUM, &transfer);
    for (int nap = 0; rank == 0 && nap < most_naps && access(signal_file, F_OK) != 0; nap++)
        usleep(200);
    CHECK(rank != 0 || unlink(signal_file) == 0);
    singa_transfer_wait(scope, transfer);
    FILE *file = rank == 1 ? fopen(signal_file, "w") : NULL;
    if (file)
        fclose(file);
    CHECK_NEAR(singa_item(scope, singa_sum(scope, ones, SINGA_ALL_AXES, false)), 100 * size, 0);
}

static void testing_alone_completes_a_transfer(void)
{
    singa_comm_options options = SINGA_COMM_DEFAULTS;
    options.poll_seconds = 0;
    singa_comm *polled = singa_comm_open(scope, &options);
    singa_tensor *one = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(1), 1);
    singa_transfer *transfer = NULL;
    if (rank == 0) {
        singa_comm_all_reduce(scope, polled, one, SINGA_REDUCE_SUM, &transfer);
        CHECK(!singa_transfer_test(transfer));
    }
    singa_comm_barrier(scope, comm, NULL);
    if (rank != 0)
        singa_comm_all_reduce(scope, polled, one, SINGA_REDUCE_SUM, &transfer);
    while (!singa_transfer_test(transfer))
        usleep(50);
    CHECK_NEAR(singa_item(scope, one), size, 0);
    singa_transfer_wait(scope, transfer);
    singa_comm_close(scope, polled);
    CHECK_OK(scope);
}

static void names_stand_for_tensors_on_one_host(void)
{
    try_passing_by_name(scope, comm);
}

int main(int count, char **arguments)
{
    /* The communicator is closed and opened again in between, which MPI itself does not allow. */
    for (int index = 1; index < count; index++) {
        scope = singa_scope_create(arguments[index]);
        comm = open_with_pieces(scope, 44);
        rank = singa_comm_rank(comm);
        size = singa_comm_size(comm);
        RUN(ranks_match_the_launcher);
        RUN(collectives_in_small_pieces);
        RUN(collectives_in_large_pieces);
        RUN(messages_keep_their_order);
        RUN(a_receive_takes_any_rank);
        RUN(names_stand_for_tensors_on_one_host);
        RUN(unlike_calls_fail_everywhere_and_harm_nothing);
        RUN(extremes_keep_nan_and_writes_are_counted);
        RUN(transfers_advance_without_the_caller);
        if (strcmp(arguments[index], "cpu") == 0) {
            RUN(narrow_sums_round_once);
            RUN(testing_alone_completes_a_transfer);
        }
        if (singa_comm_close(scope, comm) != SINGA_OK) {
            tap_note("%s", singa_scope_error(scope));
            return EXIT_FAILURE;
        }
        singa_scope_destroy(scope);
    }
    return tap_finish();
}
