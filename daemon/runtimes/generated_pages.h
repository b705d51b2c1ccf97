/* Has the worker analyse pages of generated code, and keeps their rules in the BPF program's map. */
#pragma once

#include "daemon/capture/binaries.h"

struct generated_pages {
    struct sampler *sampler;
    struct binaries *binaries;
    VECTOR(struct code_place) loaded; /* the first block of each page, oldest first */
};

/* The window is as code_page_analyse takes it. False if the page has got no rules. */
bool generated_pages_add(struct generated_pages *pages, struct code_place page, struct reader window,
                         enum code_style *style);
/* Frees the rules of a process. */
void generated_pages_forget(struct generated_pages *pages, u64 process);
