#include "cli/formats/database_hosts.h"

#include "cli/formats/database_blocks.h"
#include "cli/formats/database_levels.h"

static struct host_question question_for(const struct selection *selection, const struct store_query *scan)
{
    unsigned traits = (scan->needs_samples ? SCAN_NEEDS_SAMPLES : 0) | (scan->may_be_coarse ? SCAN_MAY_BE_COARSE : 0) |
                      (scan->visit_summary ? SCAN_TAKES_SUMMARIES : 0) | (scan->joins_owners ? SCAN_JOINS_OWNERS : 0) |
                      (store_query_selects_owners(scan) ? SCAN_SELECTS_OWNERS : 0);
    return (struct host_question){WANTS_SCAN, scan->kinds,         scan->window, selection->conditions,
                                  traits,     .steps = scan->steps};
}

/* A view of a heap makes several scans, each with its own choice of tiers. */
static struct error *fetch_heap(const char *path, struct window window, unsigned also)
{
    struct history_part whole = {window, .finest = TIER_FINE};
    return hosts_fetch(path, &(struct host_question){WANTS_PARTS | also, HEAP_KINDS, window, .parts = {&whole, 1, 1}});
}

/* If the host selects just what the view does, it can tell which rows are shown. Most names are in none of them. */
static bool names_few_rows(const struct query *query)
{
    const struct trim *trim = query->sum_trim;
    return trim && (trim->limit || trim->min_percent > 0) && query->uses_summaries && !query->wants_details &&
           !selection_pids(&query->selection, &(uint32_t){0}) && !selection_reads_sample_labels(&query->selection);
}

struct error *database_fetch_for_view(const char *path, const struct query *query)
{
    const struct selection *selection = &query->selection;
    if (kind_is_heap(selection->kind))
        return fetch_heap(path, selection->window, 0);
    struct store_query scan = database_blocks_query(query);
    struct host_question question = question_for(selection, &scan);
    question.names = query->grouping ? NAMES_OF_VISITS : NAMES_OF_ROOTS;
    if (names_few_rows(query)) {
        question.names = NAMES_READ;
        question.trim = *query->sum_trim;
    }
    question.traits |=
        (kind_is_level(selection->kind) ? SCAN_OF_LATEST : 0) | (query->is_compared ? SCAN_IS_COMPARED : 0);
    return hosts_fetch(path, &question);
}

struct error *database_fetch_for_copy(const char *path, const struct selection *selection)
{
    if (kind_is_heap(selection->kind))
        return fetch_heap(path, selection->window, WANTS_METRICS | WANTS_EVENTS);
    struct store_query scan = thread_choice_query(&(struct thread_choice){.selection = selection});
    struct host_question question = question_for(selection, &scan);
    question.names = NAMES_OF_BLOCKS;
    question.wanted |= WANTS_METRICS | WANTS_EVENTS;
    return hosts_fetch(path, &question);
}

/* It only says that summaries will do. An excerpt has a visitor of its own. */
static struct error *take_summary(void *context __attribute__((unused)),
                                  const struct summary_part *part __attribute__((unused)),
                                  int64_t slot_start __attribute__((unused)))
{
    return NULL;
}

static struct error *read_shown_names(struct thread_choice *choice, struct query query,
                                      const struct host_question *question)
{
    query.grouping = groupings;
    query.uses_summaries = true;
    query.may_be_coarse = question->traits & SCAN_MAY_BE_COARSE;
    query.sum_trim = &question->trim;
    scoped(profile) struct profile profile = {0};
    profile_init(&profile, 0);
    struct error *error = database_blocks_fold(choice, &query, &profile, &(struct scan_result){0});
    choice->splits = NULL;
    return error;
}

/* The asker chooses among the earlier holders of a PID, and among the labels of samples, so those are all sent. */
static struct error *add_scan(struct store_reader *store, const struct host_question *question, struct excerpt *excerpt,
                              struct window *covered)
{
    struct kind kind = {.stored = question->kinds};
    struct query query = {.selection = {&kind, question->window, .conditions = question->conditions},
                          .is_compared = question->traits & SCAN_IS_COMPARED};
    scoped(thread_choice) struct thread_choice choice = {.store = store, .selection = &query.selection};
    struct store_query scan = {
        .kinds = question->kinds,
        .window = question->window,
        .wants_thread = question->traits & SCAN_SELECTS_OWNERS ? thread_choice_wants : NULL,
        .context = &choice,
        .needs_samples = question->traits & SCAN_NEEDS_SAMPLES,
        .may_be_coarse = question->traits & SCAN_MAY_BE_COARSE,
        .steps = question->steps,
        .visit_summary = question->traits & SCAN_TAKES_SUMMARIES ? take_summary : NULL,
        .joins_owners = question->traits & SCAN_JOINS_OWNERS,
    };
    selection_pids(&query.selection, &scan.pid);
    if (question->traits & SCAN_OF_LATEST) {
        scoped(latest_profiles) struct latest_profiles latest = {0};
        TRY(database_levels_choose(&choice, &query, &latest, &scan.window));
        scan.window.until = question->window.until;
    }
    if (question->names == NAMES_READ)
        TRY(read_shown_names(&choice, query, question));
    TRY(excerpt_add_scan(excerpt, &scan, question->names, covered));
    return take(&choice.error);
}

static void settle_parts(struct store_reader *store, const struct history_parts *asked, struct history_parts *out)
{
    enum {
        SMALL_PART_SAMPLES = 2000000
    };
    vector_each (part, asked) {
        struct store_query all = {{{KIND_CPU, KIND_OFFCPU}}, part->window, .coarsest = TIER_DAY};
        bool is_fine = part->is_fine_if_small && store_count_samples(store, &all) <= SMALL_PART_SAMPLES;
        vector_push(out, {part->window, .finest = is_fine ? TIER_FINE : part->finest});
    }
}

struct error *database_add_wanted(struct store_reader *store, const struct host_question *question,
                                  struct excerpt *excerpt)
{
    struct metric_query metrics_wanted = {question->window, ALL_METRICS, question->longest_slot,
                                          .steps = question->steps};
    if (question->wanted & WANTS_SCAN)
        TRY(add_scan(store, question, excerpt, &metrics_wanted.window));
    scoped(vector) struct history_parts parts = {0};
    settle_parts(store, &question->parts, &parts);
    if (question->wanted & WANTS_PARTS)
        TRY(excerpt_add_parts(excerpt, question->kinds, &parts));
    if (question->wanted & WANTS_EVENTS)
        excerpt_add_events(excerpt, metrics_wanted.window);
    if (!(question->wanted & WANTS_METRICS))
        return NULL;
    vector_each (part, &parts)
        TRY(excerpt_add_metrics(
            excerpt, &(struct metric_query){part->window, ALL_METRICS, .longest_slot = tier_slot(part->finest)}));
    return question->parts.count ? NULL : excerpt_add_metrics(excerpt, &metrics_wanted);
}
