/* Parca: ProfileStoreService.WriteRaw, in gRPC-Web, which needs no HTTP/2. It takes a request whole or not at all. */
#include "cli/formats/group_labels.h"
#include "cli/formats/protobuf_write.h"
#include "cli/push/series.h"
#include "common/hash.h"
#include "common/radix_sort.h"
#include "common/reader.h"

enum {
    REQUEST_SERIES = 2,
    REQUEST_NORMALIZED = 3,
    SERIES_LABELS = 1,
    FRAME_HEADER_SIZE = 5, /* flags, and the size in big-endian order */
    FRAME_HAS_TRAILERS = 0x80,
};

enum grpc_status {
    GRPC_OK = 0,
    GRPC_CANCELLED = 1,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_NOT_FOUND = 5,
    GRPC_ALREADY_EXISTS = 6,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_OUT_OF_RANGE = 11,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_UNAVAILABLE = 14,
    GRPC_UNAUTHENTICATED = 16,
};

static void put_labels(struct group_labels *labels, const struct payload *payload, uint32_t node, struct buffer *out)
{
    const struct label_list *list =
        group_labels_read(labels, payload->profile, payload->query, group_of_node(payload->profile, node));
    size_t set = protobuf_begin(out, SERIES_LABELS);
    series_put_label(out, "__name__", "fprof");
    vector_each (label, list)
        series_put_label(out, label->key, label->value);
    protobuf_end(out, set);
}

/* Parca drops the labels of samples, so each set of labels is a series. */
static void put_series(struct payload own, struct group_labels *labels, struct message *out)
{
    size_t series = protobuf_begin(&out->body, REQUEST_SERIES);
    put_labels(labels, &own, own.stacks.at->node, &out->body);
    struct query unlabelled = *own.query;
    unlabelled.splits.count = 0;
    own.query = &unlabelled;
    series_put_profile(out, &own);
    protobuf_end(&out->body, series);
}

/* Groups that differ only in labels that are left out are one series. */
static void order_by_series(const struct payload *payload, struct group_labels *labels, struct keyed_list *order)
{
    scoped(id_map) struct id_map numbers = {0};
    scoped(vector) struct buffer set = {0};
    uint32_t group = DROPPED_NODE, number = 0;
    vector_each (row, &payload->stacks) {
        if (group != group_of_node(payload->profile, row->node)) {
            group = group_of_node(payload->profile, row->node);
            set.count = 0;
            put_labels(labels, payload, row->node, &set);
            number = id_map_intern(&numbers, hash_bytes(set.at, set.count, 0), (uint32_t)numbers.count + 1);
        }
        vector_push(order, {number, (uint64_t)(row - payload->stacks.at)});
    }
    radix_sort(order);
}

static void encode(const struct payload *payload, struct message *out)
{
    vector_pad(&out->body, FRAME_HEADER_SIZE);
    struct label_editor editor = series_editor(payload);
    scoped(group_labels) struct group_labels labels = {.editor = &editor};
    scoped(vector) struct keyed_list order = {0};
    scoped(vector) struct rows rows = {0};
    order_by_series(payload, &labels, &order);
    vector_each (item, &order) {
        vector_push(&rows, payload->stacks.at[item->value]);
        if (item != vector_last(&order) && item[1].key == item->key)
            continue;
        struct payload own = *payload;
        own.stacks = rows;
        put_series(own, &labels, out);
        rows.count = 0;
    }
    protobuf_put_number(&out->body, REQUEST_NORMALIZED, true);
    uint32_t size = htobe32((uint32_t)(out->body.count - FRAME_HEADER_SIZE));
    memcpy(out->body.at + 1, &size, sizeof(size));
}

/* The status comes among the headers, or in the body's last frame. */
static void add_trailers(struct reply *reply)
{
    for (struct reader in = reader_of(reply->body.at, reply->body.count); reader_left(&in);) {
        uint8_t flags = read_u8(&in);
        struct reader frame = read_part(&in, __builtin_bswap32(read_u32(&in)));
        if (flags & FRAME_HAS_TRAILERS)
            buffer_append(&reply->headers, frame.at, reader_left(&frame));
    }
}

static enum verdict verdict_of_grpc(long status, const char *reason)
{
    switch (status) {
    case GRPC_OK:
        return ACCEPTED;
    case GRPC_INVALID_ARGUMENT:
    case GRPC_ALREADY_EXISTS:
    case GRPC_FAILED_PRECONDITION:
    case GRPC_OUT_OF_RANGE:
        return REFUSED;
    case GRPC_RESOURCE_EXHAUSTED:
        return strstr(reason, "larger than max") ? TOO_LARGE : THROTTLED;
    case GRPC_CANCELLED:
    case GRPC_DEADLINE_EXCEEDED:
    case GRPC_UNAVAILABLE:
        return UNAVAILABLE;
    case GRPC_NOT_FOUND:
    case GRPC_PERMISSION_DENIED:
    case GRPC_UNIMPLEMENTED:
    case GRPC_UNAUTHENTICATED:
        return MISDIRECTED;
    default:
        return UNCLEAR;
    }
}

static enum verdict judge(struct reply *reply)
{
    enum verdict verdict = verdict_of_status(reply);
    if (verdict != ACCEPTED)
        return verdict;
    add_trailers(reply);
    const char *status = header_value(buffer_text(&reply->headers), "grpc-status");
    const char *reason = header_value(buffer_text(&reply->headers), "grpc-message");
    if (!status) {
        buffer_put(&reply->reason, "no gRPC status");
        return MISDIRECTED;
    }
    long code = strtol(status, NULL, 10);
    buffer_printf(&reply->reason, "gRPC status %ld, %.*s", code, reason ? (int)strcspn(reason, "\r\n") : 0,
                  reason ? reason : "");
    return verdict_of_grpc(code, buffer_text(&reply->reason));
}

const struct protocol parca_protocol = {
    .path = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw",
    .headers = (const char *const[]){"Content-Type: application/grpc-web+proto", "X-Grpc-Web: 1", NULL},
    .encode = encode,
    .judge = judge,
};
