#include "cli/render/tree_guides.h"

enum {
    GUIDE_WIDTH = 2
};

static uint32_t depth_of(const struct report *report, size_t row)
{
    return report->nesting(report->context, row).depth;
}

void tree_guides_init(struct tree_guides *guides, const struct report *report)
{
    *guides = (struct tree_guides){.has_next_sibling = xcalloc(report->row_count + 1, sizeof(bool))};
    scoped(vector) VECTOR(bool) seen = {0}; /* by depth: whether a row was met since the last one that was less deep */
    for (size_t row = report->row_count; row--;) {
        size_t depth = depth_of(report, row);
        vector_pad(&seen, depth + 1);
        seen.count = depth + 1;
        guides->has_next_sibling[row] = seen.at[depth];
        seen.at[depth] = true;
    }
}

void tree_guides_cleanup(struct tree_guides *guides)
{
    free(guides->has_next_sibling);
    vector_free(&guides->forks);
    vector_free(&guides->continues);
}

size_t tree_guides_append(struct tree_guides *guides, const struct report *report, size_t row, size_t most,
                          struct buffer *out)
{
    size_t depth = depth_of(report, row);
    bool has_next = guides->has_next_sibling[row];
    /* A root's children always branch off, so that roots stand out. */
    bool forks = depth == 2 || (depth > 2 && (has_next || depth_of(report, row - 1) >= depth));
    vector_pad(&guides->forks, depth + 1);
    size_t count = guides->forks.at[depth] = guides->forks.at[depth - 1] + forks;
    vector_pad(&guides->continues, count);
    if (forks)
        guides->continues.at[count - 1] = has_next;

    size_t room = most / GUIDE_WIDTH, first = count > room && room > 1 ? count - room : 0;
    for (size_t i = first; i < count; i++) {
        if (first && i == first)
            buffer_printf(out, "%-*zu", GUIDE_WIDTH, count % 100);
        else if (forks && i == count - 1)
            buffer_put(out, has_next ? "├ " : "└ ");
        else if (guides->continues.at[i])
            buffer_put(out, "│ ");
        else
            buffer_put(out, "  ");
    }
    return (count - first) * GUIDE_WIDTH;
}
