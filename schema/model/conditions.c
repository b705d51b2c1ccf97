#include "schema/model/conditions.h"

#include "common/text.h"

struct condition condition_of_option(const char *option, const char *argument)
{
    struct condition condition = {.wanted = argument, .option = option, .argument = argument};
    if (!strcmp(option, "pid") || !strcmp(option, "tid")) {
        condition.subject = *option == 'p' ? ON_PID : ON_TID;
        condition.id = (uint32_t)strtoul(argument, NULL, 10);
    } else {
        condition.subject = strcmp(option, "comm") ? ON_LABEL : ON_COMM;
        condition.key = label_key_named(condition.subject == ON_COMM ? "program" : option);
    }
    return condition;
}

bool conditions_are_alternatives(const struct condition *a, const struct condition *b)
{
    return !a->is_negated && !b->is_negated && a->subject == b->subject &&
           (a->subject != ON_LABEL || !strcmp(a->key.name, b->key.name));
}

static bool has_label(const struct owner *owner, const struct label_key *key, const char *wanted)
{
    scoped(vector) struct label_list labels = {0};
    owner_labels(owner, key->name, &labels);
    size_t own = labels.count;
    if (key->fallback)
        owner_labels(owner, key->fallback, &labels);
    if (!labels.count)
        return !strcmp(wanted, NO_VALUE) || label_matches(key, "", wanted);
    vector_each (label, &labels)
        if (label_matches(key, label->value, wanted))
            return true;
    if (own < 2)
        return false;
    /* Several values are selected by the name of their group too. */
    scoped(vector) struct buffer joined = {0};
    label_list_join(&labels, labels.at, &joined);
    return !strcmp(buffer_text(&joined), wanted);
}

/* Servers give their processes titles such as `postgres: checkpointer`. A file from elsewhere has no other clue. */
static bool has_title(const char *program, const char *wanted)
{
    return text_starts_with(program, wanted) && text_starts_with(program + strlen(wanted), ": ");
}

static bool runs_program(const struct condition *condition, const struct owner *owner)
{
    return has_label(owner, label_key_find(STARTED_AS), condition->wanted) ||
           label_matches(&condition->key, owner->thread.name, condition->wanted) ||
           has_title(owner->thread.program, condition->wanted);
}

static bool matches(const struct condition *condition, const struct owner *owner)
{
    switch (condition->subject) {
    case ON_PID:
        return owner->process.pid == condition->id;
    case ON_TID:
        return owner->thread.tid == condition->id;
    case ON_COMM:
        return runs_program(condition, owner);
    default:
        return has_label(owner, &condition->key, condition->wanted);
    }
}

static bool is_met(const struct conditions *conditions, const struct condition *condition, const struct owner *owner)
{
    if (condition->is_negated)
        return !matches(condition, owner);
    vector_each (other, conditions)
        if (conditions_are_alternatives(condition, other) && (other < condition || matches(other, owner)))
            return true; /* the first of the alternatives decides for all */
    return false;
}

static bool all_are_met(const struct conditions *conditions, bool on_samples, const struct owner *owner)
{
    vector_each (condition, conditions)
        if (condition_is_on_samples(condition) == on_samples && !is_met(conditions, condition, owner))
            return false;
    return true;
}

bool conditions_hold_for_thread(const struct conditions *conditions, const struct owner *owner)
{
    return all_are_met(conditions, false, owner);
}

bool conditions_hold_for_sample(const struct conditions *conditions, const struct owner *owner)
{
    return all_are_met(conditions, true, owner);
}
