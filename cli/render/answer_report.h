/* `sql`: whatever columns the query has. */
#pragma once

#include "cli/render/report.h"
#include "schema/sql/user_query.h"

struct answer_view {
    const struct answer *answer;
    struct string_pool titles;
};

static inline void answer_view_cleanup(struct answer_view *view)
{
    string_pool_free(&view->titles);
}

/* Fills an empty report, which then points at the view. */
void report_answer(struct report *report, struct answer_view *view);
