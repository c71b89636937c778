/* dlopen maps a truncated library without complaint, and the process then dies of SIGBUS. So the
 * segments are measured against the file first. Every other defect is dlopen's to report. */
#include "device/plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool lies_within(uint64_t offset, uint64_t length, uint64_t file_size)
{
    return offset <= file_size && length <= file_size - offset;
}

static bool is_whole(int descriptor, const ElfW(Ehdr) * header, uint64_t file_size)
{
    for (size_t index = 0; index < header->e_phnum; index++) {
        ElfW(Phdr) segment;
        off_t position = header->e_phoff + index * sizeof segment;
        if (pread(descriptor, &segment, sizeof segment, position) != sizeof segment ||
            !lies_within(segment.p_offset, segment.p_filesz, file_size))
            return false;
    }
    return lies_within(header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize, file_size);
}

static const char *find_defect(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return "not a regular file";

    ElfW(Ehdr) header;
    ssize_t length = pread(descriptor, &header, sizeof header, 0);
    if (length >= SELFMAG && memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return "not an ELF shared library";
    if (length == sizeof header && header.e_phentsize != sizeof(ElfW(Phdr)))
        return "an ELF file for another kind of machine";
    if (length != sizeof header || !is_whole(descriptor, &header, status.st_size))
        return "the file is truncated; reinstall it";
    return NULL;
}

bool elf_check(struct failure *failure, const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return failure_set(failure, SINGA_ERROR_BACKEND, "%s", strerror(errno));
    const char *defect = find_defect(descriptor);
    close(descriptor);
    return !defect || failure_set(failure, SINGA_ERROR_BACKEND, "%s", defect);
}
