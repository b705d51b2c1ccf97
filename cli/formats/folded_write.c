#include "cli/formats/folded_write.h"

#include "cli/render/numbers.h"
#include "schema/model/folded_frame.h"

/* Each frame as it is written, with the semicolon that follows it: frame i is text[starts[i]..starts[i + 1]]. */
static size_t *spell_frames(const struct profile *profile, struct buffer *text)
{
    size_t *starts = xcalloc(profile->frames.count + 1, sizeof(*starts));
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.at[i];
        folded_append_frame(text, frame->name, frame->origin);
        starts[i + 1] = text->count;
    }
    return starts;
}

void folded_write(const struct exported *exported, FILE *out)
{
    const struct profile *profile = exported->profile;
    scoped(vector) struct rows rows = {0};
    scoped(vector) struct buffer names = {0};
    scoped(vector) struct buffer line = {0};
    scoped(vector) VECTOR(uint32_t) frames = {0};
    scoped(memory) size_t *starts = spell_frames(profile, &names);
    const char *spelled = buffer_text(&names);
    view_stacks(profile, exported->trim, &rows);
    vector_each (row, &rows) {
        for (uint32_t node = row->node; node != ROOT_NODE; node = profile->nodes.at[node].parent)
            vector_push(&frames, profile->nodes.at[node].frame);
        line.count = 0;
        while (frames.count) {
            uint32_t frame = frames.at[--frames.count];
            buffer_append(&line, spelled + starts[frame], starts[frame + 1] - starts[frame]);
        }
        line.count -= line.count > 0;
        buffer_put(&line, " ");
        if (profile->coverage.is_untimed)
            number_append_exact(&line, CELL_THOUSANDTHS, row->self.weight);
        else
            buffer_decimal(&line, (uint64_t)kind_value(exported->query->selection.kind, row->self), 1);
        buffer_put(&line, "\n");
        fwrite(line.at, 1, line.count, out);
    }
}
