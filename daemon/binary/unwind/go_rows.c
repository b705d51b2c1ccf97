/* Rules for Go, from the table of stack pointer steps that its runtime uses. Stripping leaves that table in. */
#include "daemon/binary/unwind/go_rows.h"

#include "common/text.h"
#include "daemon/binary/unwind/sources.h"

bool go_function_is(const struct go_function *function, const char *name)
{
    return text_starts_with(function->name, name) &&
           (!function->name[strlen(name)] || !strcmp(function->name + strlen(name), ".abi0"));
}

/* The scheduler's stack starts afresh in these, and the goroutine that called may already run elsewhere. */
static bool is_root(const struct go_function *function)
{
    return function->flags & GO_FLAG_TOP_FRAME || go_function_is(function, "runtime.mcall") ||
           go_function_is(function, "runtime.morestack");
}

struct rule go_rule_at_depth(s32 depth)
{
    struct rule rule = rule_at_entry();
    if (depth < 0 || depth > 1 << 28)
        return (struct rule){.kind = RULE_NONE};
    rule.offset += depth;
    rule.extra = SAVED_NOWHERE; /* Go saves no registers for its callers */
#ifdef ARCH_ARM64
    rule.ra = depth ? SAVED(SAVED_AT_CFA, -depth) : rule.ra;
    rule.fp = depth ? SAVED(SAVED_AT_CFA, -depth - 8) : rule.fp;
#else
    rule.fp = depth ? SAVED(SAVED_AT_CFA, -16) : rule.fp;
#endif
    return rule;
}

static void add_function(void *context, const struct go_function *function)
{
    struct row_set *set = context;
    /* The table also lists C that Go's own linker took in, with no steps. */
    struct go_steps first = function->sp_steps;
    if (!go_steps_next(&first) || !row_set_begin(set, function->start, function->end))
        return;
    if (is_root(function))
        row_set_add(set, function->start, &(struct rule){.kind = RULE_ROOT});
    else
        add_go_function_rows(set, function);
}

void add_go_rows(struct row_set *set)
{
    scoped(go_table) struct go_table *table = go_table_open(set->file);
    if (table)
        go_table_visit(table, add_function, set);
}
