#include "cli/formats/database_owners.h"

#include "common/time_text.h"

enum {
    MENTIONS_MAX = 3
};

struct holder {
    struct owner owner;
    int64_t last_sample; /* INT64_MIN if it has none in the window */
};

struct search {
    struct store_reader *store;
    const struct selection *selection;
    VECTOR(struct holder) holders;
    struct id_map by_lifetime, by_thread; /* 1 + a position in `holders` */
    bool reads_samples;
    struct error *error;
};

static void search_cleanup(struct search *search)
{
    vector_free(&search->holders);
    id_map_free(&search->by_lifetime);
    id_map_free(&search->by_thread);
    error_free(search->error);
}

static bool note_thread(void *context, uint32_t thread)
{
    struct search *search = context;
    if (!id_map_get(&search->by_thread, thread)) {
        struct owner owner;
        if (search->error || (search->error = store_owner(search->store, thread, &owner)) ||
            !conditions_hold_for_thread(&search->selection->conditions, &owner))
            return false;
        uint32_t holder = id_map_intern(&search->by_lifetime, owner_lifetime(&owner), search->holders.count + 1);
        if (holder > search->holders.count)
            vector_push(&search->holders, {owner, INT64_MIN});
        id_map_set(&search->by_thread, thread, holder);
    }
    return search->reads_samples;
}

static void note_time(struct search *search, uint32_t thread, int64_t time)
{
    struct holder *holder = &search->holders.at[id_map_get(&search->by_thread, thread) - 1];
    if (time > holder->last_sample)
        holder->last_sample = time;
}

static struct error *note_samples(void *search, const struct block *block)
{
    vector_each (sample, &block->samples)
        note_time(search, sample->thread, sample->time);
    return NULL;
}

static struct error *note_summary(void *search, const struct summary_part *owner, int64_t slot_start)
{
    note_time(search, owner->thread, slot_start);
    return NULL;
}

static int compare_pids(const struct holder *a, const struct holder *b)
{
    const struct process *left = &a->owner.process, *right = &b->owner.process;
    return left->pid != right->pid ? COMPARE(left->pid, right->pid) : strcmp(left->host, right->host);
}

/* The holders of one PID together, the latest first. */
static int compare_holders(const void *left, const void *right)
{
    const struct holder *a = left, *b = right;
    int by_pid = compare_pids(a, b), by_time = COMPARE(b->last_sample, a->last_sample);
    return by_pid ? by_pid : by_time ? by_time : COMPARE(b->owner.process.started, a->owner.process.started);
}

static void mention(const struct holder *holder)
{
    scoped(vector) struct buffer time = {0};
    time_append_exact(&time, time_round_up(holder->last_sample + 1, MILLISECOND), 0);
    log_line("PID %u earlier belonged to %s, which is left out; --until '%s' selects it", holder->owner.process.pid,
             holder->owner.thread.program, buffer_text(&time));
}

static struct error *scan(struct search *search, uint32_t pid)
{
    const struct selection *selection = search->selection;
    struct store_query query = {
        selection->kind->stored,      selection->window, pid, note_thread, note_samples, search, .may_be_coarse = true,
        .visit_summary = note_summary};
    TRY(store_scan(search->store, &query, &(struct scan_result){0}));
    return take(&search->error);
}

static struct error *find_earlier_pid_holders(struct store_reader *store, const struct selection *selection,
                                              struct id_map *out)
{
    uint32_t pid;
    if (!selection_pids(selection, &pid))
        return NULL;
    /* The first scan unpacks no block, and usually finds one holder. */
    scoped(search) struct search search = {.store = store, .selection = selection};
    TRY(scan(&search, pid));
    if (search.holders.count < 2)
        return NULL;
    search.reads_samples = true;
    TRY(scan(&search, pid));

    vector_sort(&search.holders, compare_holders);
    for (const struct holder *holder = search.holders.at + 1; holder <= vector_last(&search.holders); holder++) {
        if (compare_pids(holder - 1, holder) || holder->last_sample == INT64_MIN)
            continue;
        id_map_set(out, owner_lifetime(&holder->owner), 1);
        if (out->count <= MENTIONS_MAX)
            mention(holder);
    }
    if (out->count > MENTIONS_MAX)
        log_line("%zu more earlier processes are left out", out->count - MENTIONS_MAX);
    return NULL;
}

struct error *thread_choice_start(struct thread_choice *choice, struct store_reader *store,
                                  const struct selection *selection)
{
    *choice = (struct thread_choice){.store = store, .selection = selection};
    return selection->blocks ? NULL : find_earlier_pid_holders(store, selection, &choice->earlier_holders);
}

bool thread_choice_wants(void *context, uint32_t thread)
{
    enum {
        UNDECIDED,
        WANTED,
        UNWANTED
    };
    struct thread_choice *choice = context;
    uint32_t *verdict = id_table_slot(&choice->verdicts, thread);
    if (*verdict == UNDECIDED) {
        struct owner owner;
        if (choice->error || (choice->error = store_owner(choice->store, thread, &owner)))
            return false;
        bool wanted = selection_wants_thread(choice->selection, &owner) &&
                      !id_map_get(&choice->earlier_holders, owner_lifetime(&owner));
        *verdict = wanted ? WANTED : UNWANTED;
    }
    return *verdict == WANTED;
}

/* The keys that a coarse block has no room for become one, which is called `(other)` too. */
static bool is_folded(struct label_set labels, const char *key)
{
    const char *value = label_set_find(labels, key);
    return !strcmp(*value ? value : label_set_find(labels, OTHER_VALUES), OTHER_VALUES);
}

static bool has_folded_label(const struct thread_choice *choice, struct label_set labels)
{
    if (!labels.size || !memmem(labels.bytes, labels.size, OTHER_VALUES, sizeof(OTHER_VALUES)))
        return false;
    vector_each (condition, &choice->selection->conditions)
        if (condition_is_on_samples(condition) && is_folded(labels, condition->key.name))
            return true;
    for (size_t i = 0; choice->splits && i < choice->splits->count; i++) {
        const struct split *split = &choice->splits->at[i];
        if (split->reads_sample_labels && split->key.name && is_folded(labels, split->key.name))
            return true;
    }
    return choice->watches_all_keys;
}

bool thread_choice_wants_labels(void *context, uint32_t thread, struct label_set labels)
{
    struct thread_choice *choice = context;
    choice->has_folded_labels = choice->has_folded_labels || has_folded_label(choice, labels);
    if (!selection_reads_sample_labels(choice->selection))
        return true;
    struct owner owner;
    if (choice->error || (choice->error = store_owner(choice->store, thread, &owner)))
        return false;
    owner.sample_labels = labels;
    return conditions_hold_for_sample(&choice->selection->conditions, &owner);
}

struct error *thread_choice_finish(struct thread_choice *choice)
{
    if (choice->has_folded_labels)
        log_line("part of the window is kept only in coarse slots, where light and unique values of labels read "
                 "`" OTHER_VALUES "`; `fprofctl status` shows how far back fine data goes");
    return take(&choice->error);
}

struct store_query thread_choice_query(struct thread_choice *choice)
{
    const struct selection *selection = choice->selection;
    struct store_query query = {selection->kind->stored,
                                selection->window,
                                .wants_thread = thread_choice_wants,
                                .context = choice,
                                .event_conditions = selection->conditions,
                                .programs = selection->programs};
    selection_pids(selection, &query.pid);
    if (selection_reads_sample_labels(selection) || choice->watches_all_keys)
        query.wants_labels = thread_choice_wants_labels;
    return query;
}

void thread_choice_cleanup(struct thread_choice *choice)
{
    id_map_free(&choice->earlier_holders);
    id_table_cleanup(&choice->verdicts);
    error_free(choice->error);
}
