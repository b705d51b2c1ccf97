#include "daemon/capture/sampler_kallsyms.h"

#include "daemon/capture/sampler_private.h"

const char *sampler_kernel_name(struct sampler *sampler, u64 frame, u64 before, bool *has_changed)
{
    if (run_program(sampler->bpf->progs.name_kernel_code, (u64[]){kernel_frame_address(frame) - before, frame}, 2))
        return "";
    *has_changed = sampler->bpf->bss->kernel_code_has_changed;
    return sampler->bpf->bss->kernel_name;
}

void sampler_note_kernel_image(struct sampler *sampler, u64 address)
{
    struct programs__bss *shared = sampler->bpf->bss;
    if (!shared->image_start || address < shared->image_start)
        shared->image_start = address;
    if (address > shared->image_end)
        shared->image_end = address;
}
