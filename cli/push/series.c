#include "cli/push/series.h"

#include "cli/formats/gzip_write.h"
#include "cli/formats/pprof_write.h"
#include "cli/formats/protobuf_write.h"
#include "common/hash.h"
#include "common/text.h"

enum {
    LABELS_LABEL = 1,
    LABEL_NAME = 1,
    LABEL_VALUE = 2,
    SERIES_SAMPLE = 2,
    SAMPLE_PROFILE = 1,
};

struct profile with_own_time(const struct payload *payload)
{
    struct profile profile = *payload->profile;
    uint64_t hash = 0;
    vector_each (row, &payload->stacks)
        hash = hash_bytes(&row->self, sizeof(row->self), hash + row->node);
    int64_t delay = (int64_t)((hash + payload->salt) % MILLISECOND);
    profile.coverage.window.since += delay;
    profile.coverage.window.until += delay;
    return profile;
}

void series_put_label(struct buffer *out, const char *name, const char *text, uint32_t number)
{
    if (!(text && *text) && !number)
        return;
    size_t label = protobuf_begin(out, LABELS_LABEL);
    protobuf_put_string(out, LABEL_NAME, name);
    size_t value = protobuf_begin(out, LABEL_VALUE);
    if (text)
        text_append_plain(out, text);
    else
        buffer_decimal(out, number, 1);
    protobuf_end(out, value);
    protobuf_end(out, label);
}

void series_put_profile(struct message *out, const struct payload *payload)
{
    struct profile profile = with_own_time(payload);
    scoped(vector) struct buffer plain = {0};
    pprof_encode(&profile, payload->query, &payload->stacks, &plain);
    size_t sample = protobuf_begin(&out->body, SERIES_SAMPLE), bytes = protobuf_begin(&out->body, SAMPLE_PROFILE);
    gzip_append(&out->body, plain.at, plain.count);
    protobuf_end(&out->body, bytes);
    protobuf_end(&out->body, sample);
    out->size += plain.count;
}
