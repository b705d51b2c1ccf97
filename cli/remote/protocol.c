#include "cli/remote/protocol.h"

#include <sys/socket.h>
#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 1
};

static void pack_window(struct buffer *out, struct window window)
{
    buffer_zigzag(out, window.since);
    buffer_zigzag(out, window.until);
}

static struct window unpack_window(struct reader *in)
{
    int64_t since = read_zigzag(in);
    return (struct window){since, read_zigzag(in)};
}

static void pack_text(struct buffer *out, const char *text)
{
    buffer_string(out, text ? text : "");
}

/* A number from 0 to `most`. */
static unsigned unpack_choice(struct reader *in, unsigned most)
{
    uint64_t choice = read_uleb(in);
    if (choice > most)
        reader_fail(in);
    return choice > most ? 0 : (unsigned)choice;
}

static void pack_condition(struct buffer *out, const struct condition *condition)
{
    buffer_uleb(out, condition->subject);
    buffer_uleb(out, condition->id);
    buffer_uleb(out, condition->is_negated);
    pack_text(out, condition->key.name);
    pack_text(out, condition->wanted);
}

static struct condition unpack_condition(struct reader *in)
{
    struct condition condition = {.subject = unpack_choice(in, ON_COMM)};
    condition.id = unpack_choice(in, UINT32_MAX);
    condition.is_negated = unpack_choice(in, true);
    condition.key = label_key_named(condition.option = read_string(in));
    condition.argument = condition.wanted = read_string(in);
    return condition;
}

static void pack_trim(struct buffer *out, const struct trim *trim)
{
    buffer_uleb(out, trim->sort);
    buffer_uleb(out, trim->limit);
    buffer_uleb(out, trim->min_count);
    buffer_append(out, &trim->min_percent, sizeof(trim->min_percent));
}

static struct trim unpack_trim(struct reader *in)
{
    struct trim trim = {.sort = unpack_choice(in, SORT_TOTAL)};
    trim.limit = unpack_choice(in, UINT32_MAX);
    trim.min_count = unpack_choice(in, UINT32_MAX);
    uint64_t bits = read_u64(in);
    memcpy(&trim.min_percent, &bits, sizeof(bits));
    if (!(trim.min_percent >= 0 && trim.min_percent <= 100))
        reader_fail(in);
    return trim;
}

void host_question_pack(const struct host_question *question, struct buffer *out)
{
    buffer_uleb(out, question->wanted);
    for (size_t i = 0; i < KINDS_AT_ONCE; i++)
        pack_text(out, question->kinds.at[i]);
    pack_window(out, question->window);
    buffer_uleb(out, question->traits);
    buffer_uleb(out, question->names);
    pack_trim(out, &question->trim);
    buffer_uleb(out, question->steps);
    buffer_zigzag(out, question->longest_slot);
    pack_text(out, question->key);
    pack_text(out, question->zone);
    buffer_uleb(out, question->conditions.count);
    vector_each (condition, &question->conditions)
        pack_condition(out, condition);
    buffer_uleb(out, question->parts.count);
    vector_each (part, &question->parts) {
        pack_window(out, part->window);
        buffer_uleb(out, part->finest);
        buffer_uleb(out, part->is_fine_if_small);
    }
    buffer_uleb(out, question->words.count);
    vector_each (word, &question->words)
        pack_text(out, *word);
}

bool host_question_unpack(struct reader in, struct host_question *out)
{
    *out = (struct host_question){.wanted = unpack_choice(&in, 2 * WANTS_OUTPUT - 1)};
    for (size_t i = 0; i < KINDS_AT_ONCE; i++) {
        const char *kind = read_string(&in);
        out->kinds.at[i] = *kind ? kind : NULL;
    }
    out->window = unpack_window(&in);
    out->traits = unpack_choice(&in, 2 * SCAN_IS_COMPARED - 1);
    out->names = unpack_choice(&in, NAMES_OF_BLOCKS);
    out->trim = unpack_trim(&in);
    out->steps = unpack_choice(&in, UINT32_MAX);
    out->longest_slot = read_zigzag(&in);
    out->key = read_string(&in);
    out->zone = read_string(&in);
    for (uint64_t left = read_uleb(&in); left && !in.overrun; left--)
        vector_push(&out->conditions, unpack_condition(&in));
    for (uint64_t left = read_uleb(&in); left && !in.overrun; left--) {
        struct window window = unpack_window(&in);
        enum tier finest = unpack_choice(&in, TIER_DAY);
        vector_push(&out->parts, {window, finest, unpack_choice(&in, true)});
    }
    for (uint64_t left = read_uleb(&in); left && !in.overrun; left--)
        vector_push(&out->words, read_string(&in));
    return !in.overrun && !reader_left(&in);
}

void host_question_cleanup(struct host_question *question)
{
    vector_free(&question->conditions);
    vector_free(&question->parts);
    vector_free(&question->words);
}

void host_answer_pack(const struct host_answer *answer, struct buffer *out)
{
    pack_text(out, answer->failure);
    pack_text(out, answer->notes);
    buffer_append(out, (uint8_t[]){answer->needs_prompt, answer->has_writer, answer->status}, 3);
    size_t size = reader_left(&answer->content), room = ZSTD_compressBound(size);
    vector_reserve(out, out->count + room);
    size_t packed = ZSTD_compress(out->at + out->count, room, answer->content.at, size, COMPRESSION_LEVEL);
    out->count += ZSTD_isError(packed) ? 0 : packed;
}

DEFINE_CLEANUP(decompressor, ZSTD_DCtx *, ZSTD_freeDCtx)

/* Memory follows what really comes out, and not what the header promises. */
static bool decompress(struct reader in, size_t size, struct buffer *out)
{
    scoped(decompressor) ZSTD_DCtx *zstd = ZSTD_createDCtx();
    ZSTD_inBuffer packed = {in.at, reader_left(&in), 0};
    for (out->count = 0; zstd && out->count <= size;) {
        vector_reserve(out, out->count + ZSTD_DStreamOutSize());
        ZSTD_outBuffer room = {out->at, out->capacity, out->count};
        size_t left = ZSTD_decompressStream(zstd, &room, &packed);
        bool is_stuck = room.pos == out->count;
        out->count = room.pos;
        if (!left || ZSTD_isError(left) || is_stuck)
            return !left && out->count == size;
    }
    return false;
}

struct error *host_answer_unpack(struct reader in, struct host_answer *out, struct buffer *content)
{
    out->failure = read_string(&in);
    out->notes = read_string(&in);
    out->needs_prompt = read_u8(&in);
    out->has_writer = read_u8(&in);
    out->status = read_u8(&in);
    unsigned long long size = ZSTD_getFrameContentSize(in.at, reader_left(&in));
    if (size > ANSWER_SIZE_MAX && size < ZSTD_CONTENTSIZE_ERROR)
        return error_new("its answer unpacks to more than " ANSWER_SIZE_TEXT);
    if (in.overrun || size > ANSWER_SIZE_MAX || !decompress(in, size, content))
        return error_new("its answer is malformed");
    out->content = reader_of(content->at, content->count);
    return NULL;
}

static bool write_all(int fd, const uint8_t *bytes, size_t size)
{
    while (size) {
        ssize_t written = send(fd, bytes, size, MSG_NOSIGNAL);
        if (written < 0 && errno == ENOTSOCK)
            written = write(fd, bytes, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return false;
        bytes += written;
        size -= (size_t)written;
    }
    return true;
}

bool message_write(int fd, const struct buffer *message)
{
    uint64_t size = message->count;
    return write_all(fd, (const uint8_t *)&size, sizeof(size)) && write_all(fd, message->at, size);
}

static bool read_all(int fd, uint8_t *bytes, size_t size)
{
    while (size) {
        ssize_t got = read(fd, bytes, size);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return false;
        bytes += got;
        size -= (size_t)got;
    }
    return true;
}

bool message_read(int fd, size_t size_max, struct buffer *out)
{
    uint64_t size;
    out->count = 0;
    return read_all(fd, (uint8_t *)&size, sizeof(size)) && size <= size_max &&
           read_all(fd, vector_extend(out, size), size);
}
