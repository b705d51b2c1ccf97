#include "cli/analysis/query.h"

#include "cli/analysis/code_roles.h"
#include "cli/analysis/plumbing.h"

void query_prepare(struct query *query)
{
    if (!query->grouping && filters_look_at_code(&query->filters))
        query->grouping = groupings;
    if (!query->grouping)
        return;
    query->wants_details |= query->grouping->uses_details || (query->spans_versions && query->grouping->has_place);
    query->wants_details |= query->wants_sources;
    query->wants_lines |= query->grouping->uses_lines;
    vector_each (filter, &query->filters.all) {
        query->wants_details |= pattern_needs_details(&filter->pattern);
        query->wants_lines |= pattern_needs_lines(&filter->pattern);
    }
}

bool query_names_sample_key(const struct query *query)
{
    vector_each (split, &query->splits)
        if (split->key.name && split->reads_sample_labels)
            return true;
    return selection_reads_sample_labels(&query->selection);
}

/* Turns `libz.so.1.2.13` into `libz.so`. The caller frees it. */
static char *without_version(const char *module)
{
    const char *suffix = strstr(module, ".so.");
    return xasprintf("%.*s", suffix ? (int)(suffix - module) + 3 : (int)strlen(module), module);
}

static void note_source(const struct grouping *grouping, struct profile *profile, const struct code *code)
{
    const char *file = grouping->uses_lines ? code->file : grouping->has_place ? code->definition_file : "";
    if (*file)
        profile_add_source_function(profile, code->function, file,
                                    strcmp(file, code->definition_file) != 0 ? 0 : code->function->line);
}

uint32_t query_frame(const struct query *query, struct profile *profile, const struct code *found,
                     struct buffer *scratch)
{
    struct code code = *found;
    struct module module = *code.module;
    scoped(memory) char *module_name = query->spans_versions ? without_version(module.name) : NULL;
    module.name = module_name ? module_name : module.name;
    code.module = &module;
    if (query->spans_versions || query->wants_sources)
        note_source(query->grouping, profile, found);
    scratch->count = 0;
    struct profile_frame frame = query->grouping->frame_of(&code, scratch);
    frame.marks = filters_mark(&query->filters, found, frame.name);
    frame.role = (uint8_t)(query->wants_roles ? code_role_of(found) : ROLE_NONE);
    /* A frame that the user has named stays. */
    bool is_named = frame.marks & ~(uint64_t)MARK_DROPPED ||
                    (query->unfolded_function && !strcmp(query->unfolded_function, found->function->name));
    if (query->folds_plumbing && !is_named)
        frame.plumbing = (uint8_t)plumbing_of(found);
    if (query->ignores_modules)
        frame.module = NULL;
    /* An input that has only names cannot tell native code from other code either. */
    if (query->ignores_modules && (frame.origin == ORIGIN_JIT || frame.origin == ORIGIN_INTERPRETED))
        frame.origin = ORIGIN_NATIVE;
    return profile_frame_id(profile, frame);
}
