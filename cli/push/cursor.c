#include "cli/push/cursor.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>

#define HEADING "fprof push cursor 1"

enum {
    NUMBERS_MAX = 6
};

const char *const cursor_aspect_names[CURSOR_ASPECTS] = {
    [CURSOR_SELECTION] = "selection", [CURSOR_STORE] = "store", [CURSOR_SPLIT] = "split"};

/* How many numbers the line has after the word; 0 if it has anything else. */
static size_t parse_line(const char *line, const char *word, int64_t numbers[NUMBERS_MAX])
{
    if (strncmp(line, word, strlen(word)) != 0)
        return 0;
    char *rest = (char *)line + strlen(word);
    size_t count = 0;
    for (; count < NUMBERS_MAX && *rest == ' '; count++) {
        numbers[count] = strtoll(rest, &rest, 10);
        if (numbers[count] < 0 || numbers[count] > INT64_MAX - 2 * DAY)
            return 0;
    }
    return strcmp(rest, "\n") ? 0 : count;
}

static bool parse_aspect(struct cursor *cursor, const char *line)
{
    for (size_t i = 0; i < CURSOR_ASPECTS; i++) {
        size_t length = strlen(cursor_aspect_names[i]);
        if (strncmp(line, cursor_aspect_names[i], length) != 0 || line[length] != ' ' || cursor->use.texts[i])
            continue;
        const char *text = line + length + 1;
        cursor->use.texts[i] = xasprintf("%.*s", (int)strcspn(text, "\n"), text);
        return true;
    }
    return false;
}

static bool parse(struct cursor *cursor, FILE *file)
{
    char heading[sizeof(HEADING "\n")];
    scoped(memory) char *line = NULL;
    size_t room = 0;
    int64_t numbers[NUMBERS_MAX];
    if (!fgets(heading, sizeof(heading), file) || strcmp(heading, HEADING "\n") != 0 ||
        getline(&line, &room, file) < 0 || parse_line(line, "position", numbers) != 3)
        return false;
    cursor->position = (struct feed_position){numbers[0], numbers[1], numbers[2]};
    while (getline(&line, &room, file) >= 0) {
        if (parse_aspect(cursor, line))
            continue;
        if (parse_line(line, "part", numbers) != 6 || numbers[0] >= TIER_COUNT)
            return false;
        vector_push(&cursor->parts, {.blocks = {(enum tier)numbers[0], numbers[1], numbers[2], numbers[3]},
                                     .from = (uint32_t)numbers[4],
                                     .to = (uint32_t)numbers[5]});
    }
    return !ferror(file);
}

struct error *cursor_open(struct cursor *cursor, const char *path, bool *is_new)
{
    cursor->path = xstrdup(path);
    scoped(memory) char *lock_path = xasprintf("%s.lock", path);
    cursor->lock = open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (cursor->lock < 0 || flock(cursor->lock, LOCK_EX | LOCK_NB))
        return errno == EWOULDBLOCK
                   ? error_new("another push is using %s; stop it, or give another --cursor", path)
                   : error_new("cannot write %s: %s; give another --cursor", lock_path, strerror(errno));
    scoped(file) FILE *file = fopen(path, "re");
    *is_new = !file;
    if (!file)
        return errno == ENOENT ? NULL : error_errno("cannot read %s", path);
    return parse(cursor, file) ? NULL
                               : error_new("%s is not a cursor; give another, or delete it and set --since", path);
}

static bool write_file(const struct cursor *cursor, FILE *file)
{
    const struct feed_position *at = &cursor->position;
    fprintf(file, HEADING "\nposition %ld %ld %ld\n", at->block, at->block_slot, at->time);
    for (size_t i = 0; i < CURSOR_ASPECTS; i++)
        if (cursor->use.texts[i])
            fprintf(file, "%s %s\n", cursor_aspect_names[i], cursor->use.texts[i]);
    vector_each (part, &cursor->parts)
        fprintf(file, "part %u %ld %ld %ld %u %u\n", part->blocks.tier, part->blocks.slot_start, part->blocks.first,
                part->blocks.last, part->from, part->to);
    return !fflush(file) && !ferror(file) && !fsync(fileno(file));
}

struct error *cursor_save(const struct cursor *cursor)
{
    if (!cursor->path)
        return NULL;
    scoped(memory) char *fresh = xasprintf("%s.new", cursor->path);
    unlink(fresh);
    scoped(file) FILE *file = fopen(fresh, "wxe");
    if (!file || !write_file(cursor, file) || rename(fresh, cursor->path))
        return error_errno("cannot write %s", cursor->path);
    scoped(fd) int folder = open(dirname(fresh), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 || fsync(folder) ? error_errno("cannot write %s", cursor->path) : NULL;
}

void cursor_cleanup(struct cursor *cursor)
{
    if (cursor->path)
        fd_cleanup(&cursor->lock);
    free(cursor->path);
    cursor_use_cleanup(&cursor->use);
    vector_free(&cursor->parts);
}
