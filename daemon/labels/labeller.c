#include "daemon/labels/labeller.h"

#define AS_DECLARATION(NAME, name) extern const struct label_source name;
FOR_EACH_LABEL_SOURCE(AS_DECLARATION)

#define AS_SOURCE(NAME, name) &name,
static const struct label_source *const label_sources[] = {FOR_EACH_LABEL_SOURCE(AS_SOURCE)};

struct label_set labeller_describe(struct labeller *labeller, const struct thread_facts *thread)
{
    labeller->unsorted.count = labeller->labels.count = 0;
    for (size_t i = 0; i < LABEL_SOURCE_COUNT; i++) {
        if (label_sources[i]->state_size && !labeller->states[i])
            labeller->states[i] = xcalloc(1, label_sources[i]->state_size);
        label_sources[i]->describe(labeller->states[i], thread, &labeller->unsorted);
    }
    struct label_set rest = {(const char *)labeller->unsorted.at, labeller->unsorted.count};
    for (struct label label; label_set_next(&rest, &label);)
        vector_push(&labeller->labels, label);
    return label_set_make(labeller->labels.at, labeller->labels.count, &labeller->set);
}

void labeller_cleanup(struct labeller *labeller)
{
    for (size_t i = 0; i < LABEL_SOURCE_COUNT; i++) {
        if (labeller->states[i] && label_sources[i]->cleanup)
            label_sources[i]->cleanup(labeller->states[i]);
        free(labeller->states[i]);
    }
    vector_free(&labeller->unsorted);
    vector_free(&labeller->set);
    vector_free(&labeller->labels);
}
