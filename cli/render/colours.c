#include "cli/render/colours.h"

#include <math.h>

#include "common/buffer.h"
#include "common/hash.h"

#define NOISE_COLOUR "hsl(220,8%,84%)"

const struct legend_entry origin_legend[] = {
    {"native", "hsl(28,88%,70%)"},
    {"kernel", "hsl(198,62%,70%)"},
    {"JIT", "hsl(130,42%,68%)"},
    {"interpreted", "hsl(268,62%,78%)"},
    {0},
};
const struct legend_entry change_legend[] = {
    {"more", "hsl(4,88%,70%)"},
    {"less", "hsl(214,88%,70%)"},
    {"within noise", NOISE_COLOUR},
    {0},
};

static const char *hsl(unsigned hue, unsigned saturation, unsigned lightness)
{
    static struct buffer text;
    text.count = 0;
    buffer_put(&text, "hsl(");
    buffer_decimal(&text, hue, 1);
    buffer_put(&text, ",");
    buffer_decimal(&text, saturation, 1);
    buffer_put(&text, "%,");
    buffer_decimal(&text, lightness, 1);
    buffer_put(&text, "%)");
    return buffer_text(&text);
}

const char *frame_colour(const struct profile_frame *frame)
{
    static const struct {
        unsigned hue, hues, saturation, lightness;
    } least[] = {
        [ORIGIN_NATIVE] = {12, 34, 88, 65},       [ORIGIN_KERNEL] = {192, 12, 62, 65}, [ORIGIN_JIT] = {110, 40, 42, 63},
        [ORIGIN_INTERPRETED] = {252, 32, 62, 74}, [ORIGIN_MARKER] = {0, 1, 0, 72},
    };
    size_t origin = frame->origin < COUNT_OF(least) ? frame->origin : ORIGIN_MARKER;
    /* Code that is grouped across modules has only its name to vary by. */
    uint64_t family = hash_string(*frame->module ? frame->module : frame->name, 0), own = hash_string(frame->name, 1);
    return hsl(least[origin].hue + (unsigned)(family % least[origin].hues), least[origin].saturation,
               least[origin].lightness + (unsigned)(own % 10));
}

const char *change_colour(const struct change *change)
{
    double before = change->before[SORT_TOTAL], after = change->after[SORT_TOTAL];
    if (change->is_noise[SORT_TOTAL] || before == after)
        return NOISE_COLOUR;
    return hsl(after > before ? 4 : 214, 88, (unsigned)(90 - 24 * sqrt(fabs(after - before) / (after + before))));
}
