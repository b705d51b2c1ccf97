#include "daemon/kinds/waits.h"

#include "common/hash.h"
#include "common/text.h"
#include "daemon/capture/records.h"
#include "daemon/capture/sampler_kallsyms.h"
#include "schema/model/waits.h"

enum {
    KNOWN_FRAMES = 1024
};

static bool is_named_as_hook(struct sampler *sampler, u64 frame)
{
    static const char *const prefixes[] = {"bpf_", "__bpf_", "__traceiter_", "__probestub_", "finish_task_switch"};
    const char *name = sampler_kernel_name(sampler, frame, 1, &(bool){false});
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

/* The kernel takes microseconds to name a frame, and the same few come with every wait. */
static bool is_in_hook(struct sampler *sampler, u64 frame)
{
    static struct known_frame {
        u64 frame;
        bool is_in_hook;
    } known_frames[KNOWN_FRAMES];
    struct known_frame *known = &known_frames[hash_step(0, frame) % KNOWN_FRAMES];
    if (known->frame != frame)
        *known = (struct known_frame){frame, is_named_as_hook(sampler, frame)};
    return known->is_in_hook;
}

u32 count_hook_frames(struct sampler *sampler, const struct sample_record *record)
{
    const u64 *frames = sample_frames(record);
    u32 count = 0;
    for (u32 i = 0; i < record->depth && i < OWN_FRAMES_MAX && frame_origin(frames[i]) == FRAME_KERNEL; i++)
        count = is_in_hook(sampler, frames[i]) ? i + 1 : count;
    return count;
}

void label_wait(struct new_sample *sample, const char *cause, const char *other_key, const char *other_program,
                struct buffer *bytes)
{
    /* The kernel may be renaming that program, and a byte after its NUL is then anything. */
    char name[NAME_SIZE] = "";
    memcpy(name, other_program, strnlen(other_program, NAME_SIZE - 1));
    struct label labels[2 + SAMPLE_LABELS_MAX] = {{CAUSE_KEY, cause}, {other_key, name}};
    size_t count = 2;
    for (struct label_set rest = sample->labels; count < COUNT_OF(labels) && label_set_next(&rest, &labels[count]);)
        count++;
    sample->labels = label_set_make(labels, count, bytes);
}
