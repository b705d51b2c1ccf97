#include "daemon/capture/vdso.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct error *vdso_open(struct opened_file *out)
{
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!image)
        return error_new("fprofd has no vDSO of its own");
    size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize; /* the section headers come last */
    scoped(fd) int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd < 0 || write(fd, image, size) != (ssize_t)size)
        return error_errno("cannot copy the vDSO");
    *out = (struct opened_file){take_fd(&fd), .is_permanent = true};
    return NULL;
}
