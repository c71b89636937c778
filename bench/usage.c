/* usage COMMAND... runs it, and then prints its seconds and its peak memory in KiB. A child's peak
 * starts from its parent's, so the parent must be smaller than Python. */
#include "gauges.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: usage COMMAND...\n", stderr);
        return EXIT_FAILURE;
    }
    double start = seconds_now();
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[1], argv + 1);
        perror(argv[1]);
        _exit(EXIT_FAILURE);
    }
    int status;
    struct rusage used;
    if (child < 0 || wait4(child, &status, 0, &used) < 0) {
        perror("usage");
        return EXIT_FAILURE;
    }
    printf("%.6f %ld\n", seconds_now() - start, used.ru_maxrss);
    return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
