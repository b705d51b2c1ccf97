/* What the readers of other profilers' files share: their frames, owners and samples on the way into a profile. */
#pragma once

#include "cli/formats/inputs.h"
#include "cli/formats/text_lines.h"
#include "common/name_parts.h"

enum {
    IMPORT_DEPTH_MAX = 1 << 16,
    /* Inlined frames let a few bytes stand for a deep stack. */
    IMPORT_FRAMES_PER_BYTE = 16,
    IMPORT_FRAMES_FREE = 1 << 20
};

/* A frame as a file has it. NULL text is "". */
struct foreign_frame {
    const char *name;
    const char *linkage_name;
    const char *namespace_name; /* if set, the name is taken as it is; if not, its spelling tells */
    const char *module_path, *build_id, *layout;
    uint64_t offset; /* in the module's file; 0 if unknown */
    const char *file;
    const char *definition_file;
    uint32_t line, definition_line;
    enum origin origin; /* where the module's path does not tell */
    bool is_inlined;
};

/* One call of a stack. `frame` is 0 if the query wants no code. `function` is never 0, and repeats in recursion. */
struct link {
    uint32_t frame, function;
};

/* Whose samples they are, with what the query makes of that. */
struct imported_owner {
    struct owner owner;
    bool is_wanted;
    uint32_t group;  /* 1 + its node; 0 until it has a sample */
    uint32_t thread; /* its frame; 0 until it has a kept sample */
};

struct importer {
    const struct input *input;
    const struct query *query;
    struct profile *profile;
    VECTOR(struct link) stack; /* of the next sample, leaf first */
    VECTOR(struct imported_owner) owners;
    VECTOR(struct link) links;
    struct id_map owner_positions, link_positions; /* 1 + a position in those */
    struct string_pool functions, texts;
    struct name_parts parts;
    struct buffer text, scratch;
    struct window extent; /* of all its samples */
    const char *boot_id;  /* for its processes, which no other file has */
    const char *host;     /* of a sample that names none: the path, if no sample of the file does */
    uint64_t frames_read;
    bool has_lines;
};

struct importer importer_start(const struct input *input, const struct query *query, struct profile *profile);
void importer_cleanup(struct importer *importer);

/* A copy that ends in a NUL, and lasts as long as the importer. It is cut short, as many frames may share it. */
const char *importer_text(struct importer *importer, struct slice text);

struct link importer_link(struct importer *importer, const struct foreign_frame *frame);

/*
 * Where to keep the link for a frame, zeroed at first and valid until the next call. The key is a hash of how the file
 * wrote it. That alone decides: comparing the text as well would take most of the time that reading does.
 */
static inline struct link *importer_known_link(struct importer *importer, uint64_t key)
{
    uint32_t position = id_map_intern(&importer->link_positions, key, (uint32_t)importer->links.count + 1);
    vector_pad(&importer->links, position);
    return &importer->links.at[position - 1];
}

/* An owner of whom nothing is known but the file, which is its host, so that --split host tells files apart. */
struct owner importer_nobody(const struct importer *importer);
/* Where to keep an owner, as importer_known_link is for a frame. If `*is_new`, set it with importer_match_owner. */
struct imported_owner *importer_find_owner(struct importer *importer, uint64_t key, bool *is_new);
struct imported_owner importer_match_owner(const struct importer *importer, const struct owner *owner);

/* Adds a caller to the next sample's stack. */
static inline void importer_push(struct importer *importer, struct link link)
{
    if (importer->stack.count <= IMPORT_DEPTH_MAX)
        vector_push(&importer->stack, link);
}

/* `amount` is in the input's unit. */
struct foreign_sample {
    int64_t time;
    uint64_t count;
    int64_t amount;
    unsigned thousandths; /* the amount's fraction */
};

/* Adds the sample with the stack if the query selects it, and empties the stack. */
struct error *importer_add(struct importer *importer, struct imported_owner *imported, struct foreign_sample sample);
/* Gives the profile the file's window, and says what the file lacked. */
void importer_finish(struct importer *importer);
