/* Stand-ins for NVIDIA's libraries, written from their documentation. Each computes in host
 * memory, and aborts when a caller breaks one of the library's rules. */
#ifndef SINGA_TESTS_STANDIN_H
#define SINGA_TESTS_STANDIN_H

#include <singa/types.h>

/* What a test may set and see. Each stand-in exports one, as `standin_state`. */
typedef struct standin {
    _Atomic int calls; /* those that can fail */
    int failing_call;  /* when `calls` reaches this, that call gives `failure` */
    int failure;
    _Atomic int objects; /* handles and descriptors alive */
    _Atomic int runs;
    void *_Atomic stream;        /* of the last run */
    size_t version;              /* of cuDNN */
    size_t runtime_version;      /* that cuDNN was built for, or 0 for the toolkit's */
    void *_Atomic handle_stream; /* that cuDNN was last given */
    double clock;                /* each of cuDNN's engines adds a time of its own */
} standin;

SINGA_API extern standin standin_state;

#define REQUIRE(rule) ((rule) ? (void)0 : report_breach(__FILE__, __LINE__, #rule))
_Noreturn void report_breach(const char *file, int line, const char *rule);

/* Counts a call. Returns the status that the test wants of it, which is usually 0. */
int planted_failure(void);

void *new_object(size_t bytes);
void free_object(void *object);

/* With the stand-in driver loaded, queues the call on its stream. Otherwise makes it now. */
void queue_run(void *stream, void (*run)(const void *payload), const void *payload, size_t bytes);

/* Counts a run, checks its stream and workspace, and overwrites all the workspace that it needs. */
void begin_run(void *stream, void *workspace, size_t needed_bytes);

bool is_aligned(const void *address, size_t bytes);
double read_real(const void *array, int64_t index, singa_dtype dtype);
void write_real(void *array, int64_t index, singa_dtype dtype, double value);
double rounded(double value, singa_dtype dtype);
double rounded_to_tf32(double value);

#endif
