/* The rules for a page of generated code, as bpf/core/generated_rules.h looks them up. */
#pragma once

#include "bpf/core/abi.h"
#include "common/reader.h"

struct code_page {
    struct code_block blocks[LATE_STACK_PIECE / CODE_BLOCK_SIZE];
};

/* The window has CODE_WINDOW_SIZE bytes, of which CODE_WINDOW_BEFORE lie before the page. */
void code_page_analyse(struct reader window, struct code_page *out);
