#include "daemon/binary/jit/jitdump.h"

#include <sys/param.h>

#include "common/reader.h"

enum {
    MAGIC = 0x4a695444,
    FILE_HEADER_SIZE = 40,
    FLAG_OWN_CLOCK = 1,
    RECORD_HEADER_SIZE = 16,
    IDS_AND_VMA_SIZE = 16, /* what a load and a move start with */
    FIXED_SIZE_MAX = 64,
    RECORDS_MAX = 16 << 20,
    RECORDS_TO_LOAD_MAX = 4, /* from a record of lines: one for unwinding may lie between */
};

enum record_kind {
    CODE_LOAD,
    CODE_MOVE,
    CODE_LINES
};

struct dump_record {
    uint32_t kind, size;
    uint64_t time;
    struct reader body; /* as much of it as was read */
};

static struct reader read_at(int fd, uint32_t at, uint8_t *bytes, size_t size)
{
    ssize_t got = pread(fd, bytes, size, at);
    return reader_of(bytes, (size_t)MAX(got, 0));
}

/* Its size is 0 if it has no proper header. */
static struct dump_record parse_record(struct reader in)
{
    struct dump_record record = {.kind = read_u32(&in)};
    record.size = read_u32(&in);
    record.time = read_u64(&in);
    if (in.overrun || record.size < RECORD_HEADER_SIZE)
        record.size = 0;
    record.body = read_part(&in, record.size ? MIN(record.size - RECORD_HEADER_SIZE, reader_left(&in)) : 0);
    return record;
}

static bool read_file_header(struct jitdump *dump, struct reader in)
{
    uint32_t magic = read_u32(&in), version = read_u32(&in), size = read_u32(&in);
    read_bytes(&in, 20); /* the machine, the PID and a time */
    dump->read = (struct jitdump_progress){UINT64_MAX, .has_own_clock = read_u64(&in) & FLAG_OWN_CLOCK};
    if (in.overrun || magic != MAGIC || version > 2 || size < FILE_HEADER_SIZE ||
        size - FILE_HEADER_SIZE > reader_left(&in))
        return false;
    dump->map.read_size = size;
    return true;
}

/* What a load or a move at `read_size` puts where, and the place that a move leaves. */
static struct code_entry parse_code(const struct jitdump *dump, struct dump_record record, struct code_entry *left)
{
    uint32_t at = dump->map.read_size;
    struct reader in = reader_from(record.body, IDS_AND_VMA_SIZE);
    uint64_t from = read_u64(&in), start = record.kind == CODE_MOVE ? read_u64(&in) : from, size = read_u64(&in);
    if (in.overrun || record.kind > CODE_MOVE)
        return (struct code_entry){0};
    if (record.kind == CODE_LOAD)
        return code_entry_of(start, size, at,
                             dump->read.lines_at && dump->read.lines_for == start ? dump->read.lines_at : at);
    const struct code_entry *moved = code_map_find(&dump->map, from, at, at);
    bool is_known = moved && moved->start == from && moved->size == size;
    /* Its new place may have been the old one of other code, but only its own old place is surely free. */
    if (is_known)
        *left = code_entry_of(from, size, at, 0);
    return code_entry_of(start, size, at, is_known ? moved->name_at : 0);
}

static void add_record(struct jitdump *dump, struct dump_record record)
{
    struct code_entry left = {0}, entry = parse_code(dump, record, &left);
    code_map_add(&dump->map, left);
    code_map_add(&dump->map, entry);
    if (record.kind == CODE_LINES) {
        dump->read.lines_for = read_u64(&record.body);
        dump->read.lines_at = dump->map.read_size;
    } else if (record.kind <= CODE_MOVE) {
        dump->read.lines_at = 0;
        dump->read.oldest = MIN(dump->read.oldest, record.time);
        dump->read.newest = MAX(dump->read.newest, record.time);
    }
    dump->map.read_size += record.size;
    /* A move costs a search. */
    dump->read.records += record.kind == CODE_MOVE ? 64 : 1;
}

static bool read_records(struct code_map *map, int fd, size_t memory_max)
{
    struct jitdump *dump = (struct jitdump *)map;
    uint8_t bytes[CODE_READ_SIZE];
    off_t file_size = lseek(fd, 0, SEEK_END);
    struct reader in = read_at(fd, map->read_size, bytes, sizeof(bytes));
    if (!map->read_size)
        return read_file_header(dump, in);
    bool has_more = reader_left(&in) == sizeof(bytes);
    dump->read.is_at_end = false;
    map->unfinished = (struct code_entry){0};
    while (code_map_has_room(map, memory_max) && dump->read.records < RECORDS_MAX) {
        if (reader_left(&in) < FIXED_SIZE_MAX && (has_more || in.overrun))
            return true;
        struct dump_record record = parse_record(in);
        off_t end = (off_t)map->read_size + record.size;
        if (!record.size || end > file_size || end >= jitdump_format.size_max) {
            map->unfinished = parse_code(dump, record, &(struct code_entry){0});
            if (map->unfinished.size)
                dump->read.newest = MAX(dump->read.newest, record.time);
            dump->read.is_at_end = record.size ? end < jitdump_format.size_max : reader_left(&in) < RECORD_HEADER_SIZE;
            return false;
        }
        add_record(dump, record);
        read_bytes(&in, record.size);
    }
    return false;
}

const struct code_format jitdump_format = {JITDUMP_SIZE_MAX, read_records};

/*
 * Threads may write their records slightly out of order. That does no harm: all that were written by the time come
 * first in the file, and one that was only begun by then is for an address where nothing ran.
 */
static uint32_t size_at(const struct jitdump *dump, int fd, uint64_t time)
{
    size_t low = 0, high = dump->map.entries.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        uint8_t bytes[RECORD_HEADER_SIZE];
        if (parse_record(read_at(fd, dump->map.entries.at[middle].at, bytes, sizeof(bytes))).time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low < dump->map.entries.count ? dump->map.entries.at[low].at : dump->map.read_size;
}

struct jitdump_moment jitdump_moment(const struct jitdump *dump, int fd, int64_t time, int64_t process_start,
                                     int64_t now)
{
    const struct jitdump_progress *read = &dump->read;
    bool knows_times = !read->has_own_clock && (int64_t)read->oldest >= process_start && read->newest <= (uint64_t)now;
    if (knows_times && (uint64_t)time < read->newest) {
        uint32_t size = size_at(dump, fd, (uint64_t)time);
        return (struct jitdump_moment){size, size};
    }
    /* Records that could not be read may have taken any address over. */
    if (!read->is_at_end)
        return (struct jitdump_moment){0, 0};
    return (struct jitdump_moment){knows_times ? dump->map.read_size : 0, UINT32_MAX};
}

static void put_text(struct buffer *out, struct reader in)
{
    const char *text = (const char *)in.at;
    size_t length = 0;
    while (length < MIN(reader_left(&in), CODE_NAME_MAX) && text[length] && text[length] != '\n')
        length++;
    buffer_append(out, text, length);
}

/* Each entry holds from its address up to the next one's. Adds nothing if the one that counts was not read. */
static void put_line(struct buffer *out, struct reader in, uint64_t offset)
{
    uint64_t address = read_u64(&in) + offset;
    const char *file = "";
    uint32_t line = 0;
    for (uint64_t count = read_u64(&in); count && !in.overrun && read_u64(&in) <= address; count--) {
        line = read_u32(&in);
        read_u32(&in); /* the column */
        const char *next = read_string(&in);
        file = strcmp(next, "\xff") ? next : file; /* which says "the same" */
    }
    if (in.overrun || !*file)
        return;
    buffer_printf(out, "\n%u ", line);
    put_text(out, reader_of(file, strlen(file)));
}

bool jitdump_name(const struct jitdump *dump, int fd, uint64_t address, struct jitdump_moment moment,
                  struct buffer *name)
{
    const struct code_entry *entry = code_map_find(&dump->map, address, moment.least_size, moment.most_size);
    if (!entry || entry->at >= moment.most_size || !entry->name_at)
        return false;
    uint8_t bytes[CODE_READ_SIZE];
    uint32_t lines_size = 0;
    struct dump_record record = {.kind = CODE_LINES};
    for (uint32_t step = 0, at = entry->name_at; step < RECORDS_TO_LOAD_MAX && record.kind != CODE_LOAD; step++) {
        record = parse_record(read_at(fd, at, bytes, FIXED_SIZE_MAX + CODE_NAME_MAX));
        lines_size = !step && record.kind == CODE_LINES ? record.size : lines_size;
        at += record.size;
    }
    name->count = 0;
    if (record.kind == CODE_LOAD)
        put_text(name, reader_from(record.body, IDS_AND_VMA_SIZE + 24));
    if (name->count && lines_size)
        put_line(name, parse_record(read_at(fd, entry->name_at, bytes, MIN(lines_size, sizeof(bytes)))).body,
                 address - entry->start);
    return name->count;
}
