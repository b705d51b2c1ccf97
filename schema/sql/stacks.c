/* `stacks(stack)` and `frames(stack)`: of one stack, or with no argument, of all. */
#include "schema/model/folded_frame.h"
#include "schema/sql/tables.h"

enum {
    STACK,
    FIRST_OF_FRAME,
    DEPTH = FIRST_OF_FRAME + FRAME_COLUMN_COUNT, /* in `frames`, the level */
    INCOMPLETE,
    FOLDED,
    IS_LEAF = INCOMPLETE,
    IS_INLINED,
    ARGUMENT
};

struct step {
    struct frame frame;
    bool is_inlined;
};

struct stacks {
    struct cursor base;
    uint32_t node, last_node;
    bool lists_all;
    VECTOR(struct step) steps; /* of the stack at `node`, innermost first; empty until needed */
    size_t level;
};

static int plan_stacks(sqlite3_index_info *info)
{
    int chosen = -1;
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (constraint->op != SQLITE_INDEX_CONSTRAINT_EQ)
            continue;
        if (constraint->iColumn == ARGUMENT && !constraint->usable)
            return SQLITE_CONSTRAINT;
        if (constraint->usable && (constraint->iColumn == STACK || constraint->iColumn == ARGUMENT))
            chosen = i;
    }
    info->estimatedCost = chosen < 0 ? 1e12 : 10;
    info->estimatedRows = chosen < 0 ? 10000000 : 10;
    if (chosen >= 0) {
        info->aConstraintUsage[chosen].argvIndex = 1;
        info->idxStr = "one";
    }
    return SQLITE_OK;
}

static struct error *add_stacks(void *context, const struct block *block)
{
    struct session *session = context;
    scoped(memory) uint32_t *known = xcalloc(block->nodes.count, sizeof(*known));
    vector_each (sample, &block->samples)
        session_add_stack(session, block, sample->stack, known);
    return NULL;
}

static bool wants_thread(void *context, uint32_t thread)
{
    const struct store_query *scope = &((struct session *)context)->scope;
    return !scope->wants_thread || scope->wants_thread(scope->context, thread);
}

static bool wants_labels(void *context, uint32_t thread, struct label_set labels)
{
    const struct store_query *scope = &((struct session *)context)->scope;
    return scope->wants_labels(scope->context, thread, labels);
}

static struct error *read_all_stacks(struct session *session)
{
    struct store_query query = session->scope;
    query.wants_thread = wants_thread;
    query.wants_labels = query.wants_labels ? wants_labels : NULL;
    query.visit = add_stacks;
    query.context = session;
    if (!session->has_all_stacks)
        TRY(store_scan(session->store, &query, &(struct scan_result){0}));
    session->has_all_stacks = true;
    return NULL;
}

static uint32_t find_stack(const struct session *session, int64_t id)
{
    uint32_t node = id_map_get(&session->stacks.node_of_id, (uint64_t)id);
    return node && stack_index_node(&session->stacks, node)->met_in ? node : 0;
}

static struct error *start_stacks(struct cursor *cursor, const char *plan, sqlite3_value **values)
{
    struct stacks *stacks = (struct stacks *)cursor;
    struct session *session = cursor->session;
    stacks->lists_all = !*plan;
    stacks->level = stacks->steps.count = stacks->node = stacks->last_node = 0;
    if (!stacks->lists_all && sqlite3_value_type(*values) == SQLITE_NULL)
        return NULL;
    int64_t id = stacks->lists_all ? 0 : sqlite3_value_int64(*values);
    if (stacks->lists_all || !find_stack(session, id))
        TRY(read_all_stacks(session));
    stacks->last_node = stacks->lists_all ? (uint32_t)session->stacks.nodes.count : find_stack(session, id);
    stacks->node = stacks->lists_all || !stacks->last_node ? 0 : stacks->last_node - 1;
    return NULL;
}

static struct error *next_stack(struct cursor *cursor)
{
    struct stacks *stacks = (struct stacks *)cursor;
    const struct session *session = cursor->session;
    stacks->steps.count = 0;
    while (!(cursor->is_over = stacks->node++ == stacks->last_node)) {
        const struct indexed_node *node = stack_index_node(&session->stacks, stacks->node);
        cursor->row = (uint64_t)node->id;
        if (!stacks->lists_all || node->met_in == session->statement)
            break;
    }
    return NULL;
}

static struct error *read_steps(struct stacks *stacks)
{
    struct session *session = stacks->base.session;
    for (uint32_t id = stacks->steps.count ? 0 : stacks->node; id;
         id = stack_index_node(&session->stacks, id)->parent) {
        struct place place = stack_index_node(&session->stacks, id)->place;
        struct location location;
        TRY(store_place(session->store, place, &location));
        for (uint32_t i = location.frame_count; i--;)
            vector_push(&stacks->steps, {frame_at_place(location.frames[i], place), i > 0});
    }
    return NULL;
}

static struct error *next_frame(struct cursor *cursor)
{
    struct stacks *stacks = (struct stacks *)cursor;
    if (stacks->level == stacks->steps.count) {
        stacks->level = 0;
        TRY(next_stack(cursor));
        TRY(cursor->is_over ? NULL : read_steps(stacks));
    }
    stacks->level++;
    cursor->row++;
    return NULL;
}

static struct error *result_folded(struct stacks *stacks, sqlite3_context *result)
{
    struct session *session = stacks->base.session;
    session->text.count = 0;
    for (size_t i = stacks->steps.count; i--;) {
        struct function function;
        struct module module;
        TRY(store_function_name(session->store, stacks->steps.at[i].frame.function, &function));
        TRY(store_module(session->store, function.module, &module));
        folded_append_frame(&session->text, function.name, module.origin);
    }
    session->text.count--;
    session_result_buffer(session, result);
    return NULL;
}

static struct error *result_incomplete(struct stacks *stacks, sqlite3_context *result)
{
    struct store_reader *store = stacks->base.session->store;
    struct function function;
    struct module module;
    TRY(store_function_name(store, vector_last(&stacks->steps)->frame.function, &function));
    TRY(store_module(store, function.module, &module));
    sqlite3_result_int(result, hides_root(module.origin, function.name));
    return NULL;
}

static struct error *stack_column(struct cursor *cursor, sqlite3_context *result, int column)
{
    struct stacks *stacks = (struct stacks *)cursor;
    if (column == STACK || column == ARGUMENT) {
        sqlite3_result_int64(result, stack_index_node(&cursor->session->stacks, stacks->node)->id);
        return NULL;
    }
    TRY(read_steps(stacks));
    if (column < DEPTH)
        return frame_column(cursor->session, stacks->steps.at->frame, result, column - FIRST_OF_FRAME);
    if (column != DEPTH)
        return column == FOLDED ? result_folded(stacks, result) : result_incomplete(stacks, result);
    sqlite3_result_int64(result, (int64_t)stacks->steps.count);
    return NULL;
}

static struct error *step_column(struct cursor *cursor, sqlite3_context *result, int column)
{
    struct stacks *stacks = (struct stacks *)cursor;
    const struct step *step = &stacks->steps.at[stacks->steps.count - stacks->level];
    if (column == STACK || column == ARGUMENT)
        return stack_column(cursor, result, column);
    if (column < DEPTH)
        return frame_column(cursor->session, step->frame, result, column - FIRST_OF_FRAME);
    sqlite3_result_int64(result, column == DEPTH     ? (int64_t)stacks->level
                                 : column == IS_LEAF ? step == stacks->steps.at
                                                     : step->is_inlined);
    return NULL;
}

static void clean_stacks(struct cursor *cursor)
{
    vector_free(&((struct stacks *)cursor)->steps);
}

static void declare_stacks(struct buffer *sql)
{
    buffer_put(sql, "CREATE TABLE x (stack INTEGER, " FRAME_COLUMNS
                    ", depth INTEGER, incomplete INTEGER, folded TEXT, argument INTEGER HIDDEN)");
}

const struct table_kind stacks_table = {
    "stacks", declare_stacks, sizeof(struct stacks), plan_stacks, start_stacks, next_stack, stack_column, clean_stacks,
};

static void declare_frames(struct buffer *sql)
{
    buffer_put(sql, "CREATE TABLE x (stack INTEGER, " FRAME_COLUMNS
                    ", level INTEGER, leaf INTEGER, inlined INTEGER, argument INTEGER HIDDEN)");
}

const struct table_kind frames_table = {
    "frames", declare_frames, sizeof(struct stacks), plan_stacks, start_stacks, next_frame, step_column, clean_stacks,
};
