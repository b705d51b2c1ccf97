/* `started_as`: the name that a process had before it, or the one that forked it, took another. */
#include "daemon/labels/label_source.h"
#include "schema/model/label_keys.h"

static void describe(void *state __attribute__((unused)), const struct thread_facts *thread, struct buffer *out)
{
    if (*thread->exec_name && strncmp(thread->exec_name, thread->task->program, NAME_SIZE) != 0)
        put_label(out, STARTED_AS, thread->exec_name);
}

const struct label_source exec_labels = {.describe = describe};
