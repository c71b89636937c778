/* Reads what a cubin says of its kernels. NVIDIA does not document these sections, so a wrong
 * reading would show as a refusal of launches that pass with PTX. */
#include "driver.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

#define INFO_PREFIX ".nv.info."

/* An attribute has four bytes. In this format the last two count the bytes that follow. */
enum { SIZED_FORMAT = 4 };
enum { THREADS_ATTRIBUTE = 0x05, PARAMETER_ATTRIBUTE = 0x17, PARAMETER_SIZE_SHIFT = 18 };

typedef struct attribute {
    uint8_t format;
    uint8_t name;
    uint16_t bytes;
    uint32_t words[];
} attribute;

static void read_attribute(const attribute *found, ptx_function *kernel)
{
    if (found->name == THREADS_ATTRIBUTE)
        kernel->most_threads = (int)found->words[0];
    if (found->name != PARAMETER_ATTRIBUTE)
        return;
    uint16_t index = found->words[1];
    size_t offset = found->words[1] >> 16;
    size_t size = found->words[2] >> PARAMETER_SIZE_SHIFT;
    REQUIRE(index < PTX_MOST_PARAMETERS);
    kernel->parameters[index].offset = offset;
    kernel->parameters[index].size = size;
    kernel->parameter_count++;
    if (offset + size > kernel->parameter_bytes)
        kernel->parameter_bytes = offset + size;
}

ptx_function *read_cubin(const char *image, int *target)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    REQUIRE(header->e_machine == EM_CUDA);
    *target = (int)(header->e_flags >> (header->e_ident[EI_ABIVERSION] < 8 ? 0 : 8) & 0xff);

    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
    ptx_function *kernels = NULL;
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        const char *name = image + sections[header->e_shstrndx].sh_offset + section->sh_name;
        if (strncmp(name, INFO_PREFIX, strlen(INFO_PREFIX)) != 0)
            continue;
        ptx_function *kernel = new_memory(sizeof *kernel);
        *kernel = (ptx_function){.next = kernels, .is_kernel = true};
        snprintf(kernel->name, sizeof kernel->name, "%s", name + strlen(INFO_PREFIX));
        kernels = kernel;
        for (size_t offset = 0; offset < section->sh_size; offset += sizeof(attribute)) {
            const attribute *found = (const attribute *)(image + section->sh_offset + offset);
            if (found->format == SIZED_FORMAT) {
                read_attribute(found, kernel);
                offset += found->bytes;
            }
        }
    }
    return kernels;
}
