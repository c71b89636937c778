/* The process's allocation functions, replaced by ones that count and can fail. Every library in
 * the process gets them, and so does the cpu device. */
#ifndef SINGA_TESTS_MEMORY_HEAP_H
#define SINGA_TESTS_MEMORY_HEAP_H

#include <stdbool.h>

extern const bool heap_is_sanitized;

/* How many allocations have been asked for. */
long heap_calls(void);
/* A measure of what is allocated now, which any leak raises. */
long heap_in_use(void);

/* Fails the calls that heap_calls would number from `first` to just before `end`. */
void heap_fail(long first, long end);

/* Where the stack of the first failed call goes. */
enum { HEAP_STACK_FRAMES = 16 };
struct heap_stack {
    int depth;
    void *frames[HEAP_STACK_FRAMES];
};
void heap_keep_stack(struct heap_stack *stack);

#endif
