/* Fuzzes what the core reads when it opens a device. No input is ever given to dlopen. */
#include "device/device.h"
#include "small_parsers.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Only a backend's name is looked up, and only in the folder of the real plugins. */
static bool run_backend(singa_scope *scope, blob input)
{
    (void)scope;
    const char *text = fuzz_text(input);
    if (!*text)
        return false; /* it would open every backend */
    singa_scope *opened = singa_scope_create(text);
    bool is_accepted = fuzz_accepted(opened) && singa_scope_status(opened) == SINGA_OK;
    singa_scope_destroy(opened);
    return is_accepted;
}

const small_parser backend_parser = {.run = run_backend, .seed = "none:0"};

static bool run_threads(singa_scope *scope, blob input)
{
    (void)scope;
    static const char *const names[] = {"SINGA_THREADS", "SLURM_LOCALID",
                                        "SLURM_STEP_TASKS_PER_NODE"};
    /* Unlike setenv, putenv keeps no copy of each value for ever. */
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        const char *value = fuzz_text(fuzz_take_part(&input));
        char *entry = fuzz_allocate(strlen(names[index]) + strlen(value) + sizeof "=");
        stpcpy(stpcpy(stpcpy(entry, names[index]), "="), value);
        putenv(entry);
    }
    singa_set_threads(0);
    singa_scope *opened = singa_scope_create("none");
    bool is_accepted = singa_scope_status(opened) == SINGA_OK;
    FUZZ_REQUIRE(!is_accepted || singa_scope_threads(opened) >= 1);
    singa_scope_destroy(opened);
    singa_set_threads(1);
    for (size_t index = 0; index < COUNT_OF(names); index++)
        unsetenv(names[index]);
    return is_accepted;
}

const small_parser threads_parser = {
    .run = run_threads,
    .seed = FUZZ_SEPARATOR "1" FUZZ_SEPARATOR "4(x2),3",
};

static bool run_cgroup(singa_scope *scope, blob input)
{
    (void)scope;
    enum { CORES = 8 };
    static const char *const files[] = {
        "proc/self/cgroup",
        "sys/fs/cgroup/a/cpu.max",
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us",
        "sys/fs/cgroup/cpu/cpu.cfs_period_us",
    };
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        blob content = fuzz_take_part(&input);
        if (memmem(content.data, content.size, "..", 2))
            return false; /* it could lead out of the scratch folder */
        fuzz_file(files[index], content);
    }
    long cores = limit_by_cgroups(fuzz_path(""), CORES);
    FUZZ_REQUIRE(cores >= 1 && cores <= CORES);
    return cores < CORES;
}

const small_parser cgroup_parser = {
    .run = run_cgroup,
    .seed = "1:cpu:/\n0::/a/b\n" FUZZ_SEPARATOR "250000 100000\n" FUZZ_SEPARATOR
            "-1\n" FUZZ_SEPARATOR "100000\n",
};

/* Stands in for the core's, whose file has a name that the model library has too. */
void failure_format(struct failure *failure, singa_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->message, sizeof failure->message, format, arguments);
    va_end(arguments);
    failure->status = status;
}

static bool run_elf(singa_scope *scope, blob input)
{
    (void)scope;
    struct failure failure = {0};
    bool is_whole = elf_check(&failure, fuzz_file("plugin", input));
    FUZZ_REQUIRE(is_whole == (failure.message[0] == '\0'));
    return is_whole;
}

static blob make_elf(void)
{
    ElfW(Ehdr) header = {.e_ident = ELFMAG,
                         .e_phoff = sizeof header,
                         .e_phentsize = sizeof(ElfW(Phdr)),
                         .e_phnum = 1};
    ElfW(Phdr) segment = {.p_filesz = sizeof header + sizeof segment};
    return concatenate(blob_of(&header, sizeof header), blob_of(&segment, sizeof segment));
}

const small_parser elf_parser = {.run = run_elf, .make_seed = make_elf};
