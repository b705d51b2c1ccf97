/* Names kernel addresses through the kernel's own look-up in kallsyms. Only the store thread uses these. */
#pragma once

#include <stdbool.h>

#include "bpf/core/abi.h"

struct sampler;

/*
 * Names the code that lies `before` bytes before the frame's address: `symbol+0x10/0x50 [module]`, or a bare address if
 * it has no name. The text is valid until the next call. Sets `*has_changed` if other code was there when it was
 * sampled.
 */
const char *sampler_kernel_name(struct sampler *sampler, u64 frame, u64 before, bool *has_changed);
/* Says that the address is in the kernel's own image. That code never changes, so its frames need no fingerprint. */
void sampler_note_kernel_image(struct sampler *sampler, u64 address);
