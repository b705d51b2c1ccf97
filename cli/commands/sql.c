#include "cli/commands/command.h"
#include "cli/commands/pipeline.h"
#include "cli/formats/database.h"
#include "cli/formats/database_owners.h"
#include "cli/render/answer_report.h"

enum {
    QUERY_SIZE_MAX = 1 << 20
};

static struct error *read_query(const char *argument, struct buffer *out)
{
    if (strcmp(argument, "-") != 0) {
        buffer_put(out, argument);
        return NULL;
    }
    vector_reserve(out, QUERY_SIZE_MAX + 1);
    out->count = fread(out->at, 1, QUERY_SIZE_MAX + 1, stdin);
    if (ferror(stdin))
        return error_errno("cannot read the query");
    if (memchr(out->at, 0, out->count))
        return error_new("the query is not UTF-8 text; if it is UTF-16, convert it with `iconv -f UTF-16`");
    return out->count > QUERY_SIZE_MAX ? error_new("the query is over 1 MB; shorten it") : NULL;
}

static struct error *ask(const struct request *request, const char *sql, struct answer *out)
{
    const struct selection *selection = &request->query.selection;
    enum sync_result sync;
    scoped(store_reader) struct store_reader *store = NULL;
    TRY(database_input_open(request->inputs.at[0], &sync, &store));
    if (sync == SYNC_NO_REPLY)
        TRY(database_input_state_age(store, request->inputs.at[0]));
    scoped(thread_choice) struct thread_choice choice = {0};
    TRY(thread_choice_start(&choice, store, selection));
    struct store_query scope = {selection->kind->stored, selection->window, .wants_thread = thread_choice_wants,
                                .context = &choice};
    selection_pids(selection, &scope.pid);
    TRY(store_answer(store, &scope, sql, out));
    return take(&choice.error);
}

static struct error *run_sql(struct request *request, int *status __attribute__((unused)))
{
    scoped(vector) struct buffer sql = {0};
    TRY(read_query(*request->arguments, &sql));
    scoped(answer) struct answer answer = {0};
    TRY(ask(request, buffer_text(&sql), &answer));
    scoped(answer_view) struct answer_view view = {.answer = &answer};
    scoped(report) struct report report = {0};
    report_answer(&report, &view);
    return pipeline_render(request, &report);
}

static struct error *check_sql(const struct request *request)
{
    if (!request->arguments[0] || request->arguments[1])
        return error_new("sql takes one query; put it in quotes, or give - to read it from standard input");
    return request->inputs.count > 1 ? error_new("sql reads one database; give -i once") : NULL;
}

const struct command sql_command = {
    .name = "sql",
    .summary = "Answer a read-only SQL query about samples, stacks and frames",
    .arguments = "QUERY",
    .examples = "  fprofctl sql --since 1h 'SELECT unit, sum(count) FROM samples GROUP BY 1'\n"
                "  fprofctl sql 'SELECT folded FROM samples JOIN stacks USING (stack) LIMIT 5'\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_REPORT,
    .check = check_sql,
    .run = run_sql,
};
