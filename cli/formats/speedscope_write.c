#include "cli/formats/speedscope_write.h"

#include "cli/formats/group_labels.h"
#include "cli/render/numbers.h"
#include "common/radix_sort.h"
#include "common/text.h"

struct speedscope {
    const struct profile *profile;
    const struct kind *kind;
    struct rows rows;
    uint32_t *numbers;       /* by frame: 1 + its position in `frames` */
    VECTOR(uint32_t) frames; /* only those that are used: the rest may have been filtered out */
    VECTOR(uint32_t) path;
    struct buffer text;
    FILE *out;
};

static void speedscope_cleanup(struct speedscope *writer)
{
    vector_free(&writer->rows);
    free(writer->numbers);
    vector_free(&writer->frames);
    vector_free(&writer->path);
    vector_free(&writer->text);
}

static void put_weight(struct speedscope *writer, int64_t weight)
{
    number_append_exact(&writer->text, writer->profile->coverage.is_untimed ? CELL_THOUSANDTHS : CELL_COUNT, weight);
}

static void put_stack(struct speedscope *writer, uint32_t node, uint32_t group)
{
    const struct profile_node *nodes = writer->profile->nodes.at;
    for (; node != group; node = nodes[node].parent)
        vector_push(&writer->path, nodes[node].frame);
    buffer_put(&writer->text, "[");
    while (writer->path.count) {
        uint32_t frame = writer->path.at[--writer->path.count];
        if (!writer->numbers[frame]) {
            vector_push(&writer->frames, frame);
            writer->numbers[frame] = (uint32_t)writer->frames.count;
        }
        buffer_decimal(&writer->text, writer->numbers[frame] - 1, 1);
        if (writer->path.count)
            buffer_put(&writer->text, ",");
    }
    buffer_put(&writer->text, "]");
    exported_flush(&writer->text, writer->out);
}

/* Takes the rows of one group, and returns the first of the next. */
static const struct keyed *put_profile(struct speedscope *writer, const struct keyed *first, const struct keyed *end)
{
    struct buffer *text = &writer->text;
    uint32_t group = (uint32_t)(first->value >> 32);
    scoped(vector) struct buffer name = {0};
    if (group == ROOT_NODE)
        buffer_put(&name, "all");
    else
        profile_append_group_name(&name, writer->profile, group);
    buffer_put(text, "\n{\"type\":\"sampled\",\"name\":");
    text_append_json(text, buffer_text(&name));
    buffer_printf(text, ",\"unit\":\"%s\",\"samples\":[",
                  writer->profile->coverage.is_untimed && strcmp(writer->kind->unit, "bytes") != 0
                      ? "none"
                      : writer->kind->weight_unit);
    const struct keyed *next = first;
    for (; next < end && next->value >> 32 == group; next++) {
        buffer_put(text, next == first ? "\n" : ",\n");
        put_stack(writer, writer->rows.at[(uint32_t)next->value].node, group);
    }
    buffer_put(text, "],\n\"weights\":[");
    struct tally total = {0};
    for (const struct keyed *item = first; item < next; item++) {
        struct tally self = writer->rows.at[(uint32_t)item->value].self;
        buffer_put(text, item == first ? "" : ",");
        put_weight(writer, self.weight);
        tally_add(&total, self);
    }
    buffer_put(text, "],\"startValue\":0,\"endValue\":");
    put_weight(writer, total.weight);
    buffer_put(text, next < end ? "}," : "}");
    return next;
}

static void put_frames(struct speedscope *writer)
{
    struct buffer *text = &writer->text;
    vector_each (id, &writer->frames) {
        const struct profile_frame *frame = &writer->profile->frames.at[*id];
        buffer_put(text, id == writer->frames.at ? "\n{\"name\":" : ",\n{\"name\":");
        text_append_json(text, frame->name);
        /* speedscope shows the file beside the name, and colours by it. */
        if (*frame->file || *frame->module) {
            buffer_put(text, ",\"file\":");
            text_append_json(text, *frame->file ? frame->file : frame->module);
        }
        if (frame->line)
            buffer_printf(text, ",\"line\":%u", frame->line);
        buffer_put(text, "}");
        exported_flush(text, writer->out);
    }
}

/* Sorts the rows by group, heaviest group first. Each item's value is a pair of a group and a row. */
static void order_by_group(const struct speedscope *writer, struct keyed_list *order)
{
    scoped(memory) uint64_t *weights = xcalloc(writer->profile->nodes.count, sizeof(*weights));
    for (uint32_t i = 0; i < writer->rows.count; i++) {
        uint32_t group = group_of_node(writer->profile, writer->rows.at[i].node);
        weights[group] += (uint64_t)writer->rows.at[i].self.weight;
        vector_push(order, {group, pair_key(group, i)});
    }
    radix_sort(order);
    vector_each (item, order)
        item->key = ~weights[item->key];
    radix_sort(order);
}

void speedscope_write(const struct exported *exported, FILE *out)
{
    scoped(speedscope) struct speedscope writer = {
        .profile = exported->profile,
        .kind = exported->query->selection.kind,
        .numbers = xcalloc(exported->profile->frames.count, sizeof(uint32_t)),
        .out = out,
    };
    exported_stacks(exported, &writer.rows);
    scoped(vector) struct keyed_list order = {0};
    order_by_group(&writer, &order);
    buffer_put(&writer.text, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                             "\"exporter\":\"fprof@" FPROF_VERSION "\",\"activeProfileIndex\":0,\"profiles\":[");
    for (const struct keyed *item = order.at; order.count && item < order.at + order.count;)
        item = put_profile(&writer, item, order.at + order.count);
    buffer_put(&writer.text, "],\n\"shared\":{\"frames\":[");
    put_frames(&writer);
    buffer_put(&writer.text, "]}}\n");
    fwrite(writer.text.at, 1, writer.text.count, out);
}
