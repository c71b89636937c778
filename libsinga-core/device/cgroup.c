/* The cores that the process's control groups allow. */
#include "device/device.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Reads up to two numbers from the start of a file. The missing ones stay 0, as does "max". */
static void read_numbers(const char *root, const char *folder, const char *name, long numbers[2])
{
    char path[2 * PATH_MAX];
    char line[64] = "";
    snprintf(path, sizeof path, "%ssys/fs/cgroup%s/%s", root, folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    char *rest;
    numbers[0] = strtol(line, &rest, 10);
    numbers[1] = strtol(rest, NULL, 10);
}

static long limit_by_quota(long cores, long quota, long period)
{
    if (quota <= 0 || period <= 0)
        return cores;
    long allowed = (quota - 1) / period + 1;
    return allowed < cores ? allowed : cores;
}

long limit_by_cgroups(const char *root, long cores)
{
    long quota[2];
    long period[2];
    read_numbers(root, "/cpu", "cpu.cfs_quota_us", quota); /* version 1 */
    read_numbers(root, "/cpu", "cpu.cfs_period_us", period);
    cores = limit_by_quota(cores, quota[0], period[0]);

    /* In version 2 the process has one group, and the quota of each ancestor binds too. */
    char line[PATH_MAX] = "";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%sproc/self/cgroup", root);
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file))
        found = strncmp(line, "0::/", 4) == 0;
    if (file)
        fclose(file);
    if (!found)
        return cores;
    char *group = line + strlen("0::");
    char *end = group + strcspn(group, "\n");
    do {
        *end = '\0';
        read_numbers(root, group, "cpu.max", quota);
        cores = limit_by_quota(cores, quota[0], quota[1]);
    } while ((end = strrchr(group, '/')));
    return cores;
}
