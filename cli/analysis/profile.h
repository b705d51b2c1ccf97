/*
 * A profile in memory: one prefix tree of interned frames, so its size follows the distinct stacks and not the samples.
 * Node 0 is the root and has no frame. Below it come the groups of --split, one level each, then the code. A parent's
 * id is always less than its child's.
 */
#pragma once

#include "common/buffer.h"
#include "common/string_pool.h"
#include "schema/model/model.h"

#define ROOT_NODE 0
#define DROPPED_NODE UINT32_MAX
/* The weight of a sample where an input has no CPU time. It leaves room for fractions. */
#define UNTIMED_WEIGHT 1000

/* Keys go into URLs, and must fit exactly in JavaScript's numbers. */
#define KEY_MAX ((UINT64_C(1) << 50) - 1)
#define KEY_VERSIONS 256

/* A foreign file's times before September 2001 count from a boot, or from the start of the profile. */
#define EARLIEST_DATE (1000000000 * SECOND)

/* What address_grouping keeps of a frame beyond its name, for the export formats that can hold it. */
struct frame_details {
    struct module module;
    struct function function; /* its ids mean nothing here */
    const char *definition_file;
    uint64_t offset; /* as in struct code */
    bool is_inlined;
};

/* What a node stands for: code, as --by groups it, or a group of --split. Text that does not apply is "". */
struct profile_frame {
    const char *name;      /* `main at app.c:12`, `nginx (812)` */
    const char *bare_name; /* `main`, `nginx` */
    const char *module, *file;
    const char *namespace_name;    /* if the query wants details */
    const char *sole_spelling;     /* its name in a foreign file, if that was always the same */
    struct frame_details *details; /* or NULL */
    struct owner *owner;           /* of a sample's thread, or the first of a group of labels; otherwise NULL */
    uint64_t marks;                /* the filters' patterns that match it */
    uint32_t unmarked;             /* the id of the same frame with no marks */
    uint64_t identity;             /* tells apart what looks alike, such as two processes that had one PID */
    uint32_t line, pid, tid;
    enum origin origin : 8;
    uint8_t role;     /* an enum code_role, if the query wants roles */
    uint8_t plumbing; /* an enum plumbing, if the query folds it */
    bool is_task;     /* a process or a thread, so that `pid` means something */
};

struct profile_node {
    uint32_t parent, frame;
    uint32_t stack; /* 1 + its place in `stacks`, or 0 if no sample ends here */
};

struct profile_stack {
    struct tally self;
    uint32_t node;
};

struct timed_sample {
    int64_t time, weight;
    uint32_t node;   /* its leaf, or DROPPED_NODE if a filter removed it */
    uint32_t thread; /* a frame that describes it */
    uint64_t count;  /* more than 1 only in coarse data */
};

/* A frame's self and total, read from a block's summary. The samples behind it have no stacks in the profile. */
struct profile_sum {
    uint32_t group, frame;
    struct tally self, total;
};

/* A function and a file that it has code in. A comparison finds moved code by these. */
struct source_function {
    const char *file;
    uint64_t name, instance; /* hashes */
    uint32_t line;           /* at which it starts in that file; 0 if unknown */
    uint32_t namesake;       /* 1 + the place of an earlier one with that name and file, or 0 */
    bool is_anonymous;       /* such as `<lambda>` */
};

/* What is known of the version of a source file that one build of a module ran. */
struct sampled_source {
    const char *module, *path;
    uint64_t md5;       /* its first 8 bytes, or 0 */
    int64_t written_by; /* it was not written after this */
    int64_t first_sample;
    bool is_built; /* written_by is the time of the build, and not of the run */
};

/* What time a profile covers, and what is missing from it. A report's heading shows this. */
struct coverage {
    struct window window;          /* the part of the window asked for that was sampled; empty at first */
    VECTOR(struct window) sampled; /* the stretches of it in which fprofd ran */
    struct window imported;        /* all that the foreign files span, asked for or not */
    uint32_t runs;                 /* in a comparison: of the command that was recorded, or 0 if unknown */
    bool has_own_clock;            /* its times count from a boot or a start, and are no dates */
    bool is_untimed;               /* its weights are thousandths of the kind's unit */
    struct tally total;
    uint64_t selected;    /* samples, before the filters */
    uint64_t incomplete;  /* samples whose stack has no true root */
    uint64_t folded;      /* samples that end in `[small calls]` */
    double most_lost;     /* about the most weight that folding took from one branch */
    int64_t longest_slot; /* of coarse data, or 0 */
    bool is_coarser_than_asked;
    bool is_approximate; /* it has code whose inlining and lines are right only at calls, and samples between those */
    bool has_folded_plumbing;
    bool has_folded_labels; /* some values of a key that the query is about read `(other)` */
    /*
     * These are set if nothing was selected. They say whether the databases have any samples of the kind, and name a
     * kind that they do have.
     */
    bool has_kind;
    const char *other_kind;
    bool is_other_an_event;
    uint64_t damaged;  /* database rows that could not be read */
    int64_t untracked; /* for a heap: growth that no allocation explains, weighed like `total` */
    uint64_t lost;     /* samples lost in the window, of any process */
};

static inline bool coverage_has_window(const struct coverage *coverage)
{
    return coverage->window.since < coverage->window.until;
}

struct profile {
    VECTOR(struct profile_frame) frames; /* frame 0 is the root's, and blank */
    VECTOR(struct profile_node) nodes;
    VECTOR(struct profile_stack) stacks;
    VECTOR(struct timed_sample) samples;   /* if the query keeps them; in order of time within a thread of an input */
    VECTOR(struct profile_sum) sums;       /* if the query reads summaries */
    VECTOR(struct sampled_source) sources; /* if the query wants them */
    struct id_map sum_places;
    VECTOR(struct source_function) source_functions; /* for sources, or to span versions by files or lines */
    struct id_map source_function_places;
    struct coverage coverage;
    unsigned group_levels;
    struct id_map frame_ids;
    struct id_map children; /* by parent and frame; a child whose id is its parent's + 1, as most are, is left out */
    struct string_pool strings;
    /*
     * If set, it is handed the tree in parts that fit the CPU's cache, and the tree is emptied after each. The last
     * part stays in the profile. The profile must have no groups.
     */
    void (*take_part)(void *context, struct profile *profile);
    void *context;
};

void profile_init(struct profile *profile, unsigned group_levels);
void profile_cleanup(struct profile *profile);

/* The id of an equal frame. A new frame's text is copied; NULL text is "", and a NULL bare name is the name. */
uint32_t profile_frame_id(struct profile *profile, struct profile_frame frame);
/*
 * A name from a foreign file is shortened, so that its overloads fall in one frame. If it turns out to have no
 * overloads, profile_use_spellings gives it back the name that the file had.
 */
void profile_note_spelling(struct profile *profile, uint32_t frame, const char *shortened, const char *spelling);
void profile_merge_spellings(struct profile *profile, const struct profile *other);
void profile_use_spellings(struct profile *profile);
void profile_add_source_function(struct profile *profile, const struct function *function, const char *file,
                                 uint32_t line);
/* One of the functions with that name and file, or NULL. profile_next_namesake gives the others. */
const struct source_function *profile_source_function(const struct profile *profile, const char *file,
                                                      const char *name);
const struct source_function *profile_next_namesake(const struct profile *profile,
                                                    const struct source_function *function);
void profile_add_sum(struct profile *profile, struct profile_sum sum);
/*
 * An input calls this often. It may empty the tree, so the input must not keep the id of a node of code across the
 * call.
 */
void profile_offer_part(struct profile *profile);
void profile_cover(struct profile *profile, struct window window);
/* How long sampling went on, on any host. */
int64_t profile_duration(struct profile *profile);
/* Exchanges the nodes and the stacks; the frames stay. */
void profile_swap_trees(struct profile *a, struct profile *b);

/* The parent's child with that frame, which is added if it is new. */
static inline uint32_t profile_child(struct profile *profile, uint32_t parent, uint32_t frame)
{
    uint32_t fresh = (uint32_t)profile->nodes.count, id = parent + 1;
    if (id != fresh && (profile->nodes.at[id].parent != parent || profile->nodes.at[id].frame != frame))
        id = id_map_intern(&profile->children, pair_key(parent, frame), fresh);
    if (id == fresh)
        vector_push(&profile->nodes, {.parent = parent, .frame = frame});
    return id;
}

/* The index in `stacks` of the stack that ends at the node. If that is new, the caller must add samples to it. */
static inline uint32_t profile_stack_at(struct profile *profile, uint32_t node)
{
    uint32_t *stack = &profile->nodes.at[node].stack;
    if (!*stack) {
        vector_push(&profile->stacks, {.node = node});
        *stack = (uint32_t)profile->stacks.count;
    }
    return *stack - 1;
}

static inline void profile_add_to_stack(struct profile *profile, uint32_t stack, struct tally self)
{
    tally_add(&profile->stacks.at[stack].self, self);
    tally_add(&profile->coverage.total, self);
}

/* Counts samples whose stack ends at the node. */
static inline void profile_add(struct profile *profile, uint32_t node, struct tally self)
{
    profile_add_to_stack(profile, profile_stack_at(profile, node), self);
}

/* The mean weight of a sample. */
static inline uint64_t tally_period(struct tally tally)
{
    return tally.count ? ((uint64_t)tally.weight + tally.count / 2) / tally.count : 0;
}

/* A weight in its kind's weight_unit. */
static inline uint64_t profile_amount(const struct profile *profile, int64_t weight)
{
    return profile->coverage.is_untimed ? ((uint64_t)weight + UNTIMED_WEIGHT / 2) / UNTIMED_WEIGHT : (uint64_t)weight;
}

static inline struct tally profile_self(const struct profile *profile, uint32_t node)
{
    uint32_t stack = profile->nodes.at[node].stack;
    return stack ? profile->stacks.at[stack - 1].self : (struct tally){0};
}

/* Appends the names of a group and of the groups above it, as `outer / inner`. */
void profile_append_group_name(struct buffer *out, const struct profile *profile, uint32_t node);

static inline const struct profile_frame *profile_frame_of(const struct profile *profile, uint32_t node)
{
    return &profile->frames.at[profile->nodes.at[node].frame];
}

/*
 * A hash that identifies the frame, even after the profile is read again. It is never 0. Divided by KEY_VERSIONS, it
 * is the same for `libc.so.6` and for `libc.so`, as a comparison calls that.
 */
uint64_t frame_key(const struct profile_frame *frame);

/* The frames at one address: a node, and the callers that it is inlined into. */
struct profile_location {
    uint64_t key;         /* equal for equal frames */
    uint32_t frame_count; /* no more than a database can store */
    uint32_t caller;      /* the node above them */
};

struct profile_location profile_location(const struct profile *profile, uint32_t node);

/* A node's links down the tree. 0 means that there is no such node. */
struct node_links {
    uint32_t first_child, next_sibling;
};

/* These give an array with an item for each node, which the caller frees. */
struct node_links *profile_links(const struct profile *profile);
struct tally *profile_totals(const struct profile *profile);
uint32_t *profile_depths(const struct profile *profile);
