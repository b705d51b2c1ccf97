#include "cli/push/cursor.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>

#define HEADING "fprof push cursor 1"

enum {
    NUMBERS_MAX = 6
};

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

static bool parse(struct cursor *cursor, FILE *file)
{
    char line[256];
    int64_t numbers[NUMBERS_MAX];
    if (!fgets(line, sizeof(line), file) || strcmp(line, HEADING "\n") != 0 || !fgets(line, sizeof(line), file) ||
        parse_line(line, "position", numbers) != 3)
        return false;
    cursor->position = (struct feed_position){numbers[0], numbers[1], numbers[2]};
    while (fgets(line, sizeof(line), file)) {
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
    vector_free(&cursor->parts);
}
