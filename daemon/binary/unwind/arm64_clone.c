/* On arm64, the CFI of glibc's clone goes on past the system call, where it is true only of the parent. */
#include "daemon/binary/unwind/sources.h"

#ifdef ARCH_ARM64

#define SYSTEM_CALL 0xd4000001
#define COMPARE_RESULT 0xf100001f /* cmp x0, #0 */
#define BRANCH_IF_EQUAL 0x54000000

/* The child tests the result, and branches to the root that follows. */
static void add_rows_before_root(struct row_set *set, u64 root)
{
    enum {
        DISTANCE_MAX = 64
    };
    for (u32 distance = 4; distance <= DISTANCE_MAX; distance += 4) {
        u64 call = root - distance - 8;
        struct reader code = elf_file_bytes_at(set->file, call);
        if (read_u32(&code) != SYSTEM_CALL || read_u32(&code) != COMPARE_RESULT ||
            read_u32(&code) != (BRANCH_IF_EQUAL | distance / 4 << 5))
            continue;
        struct rule rule = *row_set_find(set, call);
        if (rule.kind != RULE_DIRECT || !row_set_begin(set, call + 4, root))
            return;
        rule.kind = RULE_AFTER_CLONE;
        row_set_add(set, call + 4, &rule);
        return;
    }
}

void add_clone_rows(struct row_set *set)
{
    for (size_t i = 0; i < set->sorted_count; i++) {
        struct stretch stretch = set->stretches.at[i];
        uint64_t address = 0;
        if (set->rules.at[set->rows.at[stretch.first_row].rule].kind == RULE_ROOT &&
            elf_file_code_address(set->file, stretch.start, &address))
            add_rows_before_root(set, address);
    }
}

#endif
