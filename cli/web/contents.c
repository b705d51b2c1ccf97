#include "cli/web/contents.h"

#include "cli/commands/stored_kinds.h"
#include "cli/formats/database.h"
#include "schema/model/waits.h"

void contents_read(struct contents *contents, struct invocation *origin)
{
    const struct paths *inputs = &origin->request.inputs;
    *contents = (struct contents){.is_history = paths_are_databases(inputs)};
    contents->is_live = contents->is_history && database_has_writer(*inputs->at);
    if (contents->is_history)
        stored_kinds_list(inputs, &origin->texts, &contents->kinds);
    /* A daemon that has just started has not yet stored all that it records. */
    if (contents->is_live && !contents->kinds.count)
        vector_push(&contents->kinds, kinds->name);
}

void contents_cleanup(struct contents *contents)
{
    vector_free(&contents->kinds);
}

void contents_choose_defaults(const struct contents *contents, struct invocation *origin)
{
    const struct kind *kind = origin->request.query.selection.kind;
    if (contents->kinds.count && strcmp(*contents->kinds.at, kinds->name) != 0 &&
        !invocation_has_option(origin, "kind", "") && !invocation_has_option(origin, "event", "")) {
        vector_push(&origin->given, {"kind", *contents->kinds.at});
        kind = kind_named(*contents->kinds.at);
    }
    if (!kind || !kind_has_waits(kind) || !contents->is_history)
        return;
    /* page/controls.js does the same when the kind changes. */
    if (!invocation_has_option(origin, "label", CAUSE_KEY))
        vector_push(&origin->given, {"label", CAUSE_KEY "!=" CAUSE_IDLE});
    if (!invocation_has_option(origin, "split", ""))
        vector_push(&origin->given, {"split", "program," CAUSE_KEY});
}
