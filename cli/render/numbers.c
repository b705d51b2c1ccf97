#include "cli/render/numbers.h"

#include "common/time_text.h"

static uint64_t append_sign(struct buffer *out, int64_t number)
{
    if (number >= 0)
        return (uint64_t)number;
    buffer_put(out, "-");
    return -(uint64_t)number;
}

static void append_fraction(struct buffer *out, uint64_t thousandths)
{
    if (!thousandths)
        return;
    buffer_put(out, ".");
    buffer_decimal(out, thousandths, 3);
    while (*vector_last(out) == '0')
        out->count--;
}

void number_append_exact(struct buffer *out, enum cell_type type, int64_t number)
{
    if (type == CELL_FLAG) {
        buffer_put(out, number ? "true" : "false");
        return;
    }
    uint64_t size = append_sign(out, number);
    if (type == CELL_THOUSANDTHS) {
        buffer_decimal(out, size / 1000, 1);
        append_fraction(out, size % 1000);
        return;
    }
    if (type != CELL_TIME) {
        buffer_decimal(out, size, 1);
        return;
    }
    buffer_decimal(out, size / SECOND, 1);
    buffer_put(out, ".");
    buffer_decimal(out, size % SECOND / MICROSECOND, 6);
}

static void append_thousands(struct buffer *out, uint64_t number)
{
    if (number >= 1000) {
        append_thousands(out, number / 1000);
        buffer_put(out, ",");
    }
    buffer_decimal(out, number % 1000, number >= 1000 ? 3 : 1);
}

static void append_percent(struct buffer *out, uint64_t share)
{
    uint64_t tenths = (share + WHOLE_SHARE / 2000) / (WHOLE_SHARE / 1000);
    if (share && !tenths) {
        buffer_put(out, "<0.1%");
        return;
    }
    buffer_decimal(out, tenths / 10, 1);
    buffer_put(out, ".");
    buffer_decimal(out, tenths % 10, 1);
    buffer_put(out, "%");
}

static void append_seconds(struct buffer *out, uint64_t time)
{
    buffer_decimal(out, time / SECOND, 1);
    buffer_put(out, ".");
    buffer_decimal(out, time % SECOND / MILLISECOND, 3);
}

void number_append(struct buffer *out, enum cell_type type, int64_t number)
{
    if (type == CELL_DURATION)
        duration_append(out, number);
    else if (type == CELL_TIME)
        time_append(out, number);
    else if (type == CELL_CLOCK)
        time_append_clock(out, number);
    else if (type == CELL_SECONDS)
        append_seconds(out, append_sign(out, number));
    else if (type == CELL_SIZE)
        size_append(out, append_sign(out, number) / 1000);
    else if (type == CELL_FLAG)
        buffer_put(out, number ? "yes" : "");
    else if (type == CELL_PERCENT)
        append_percent(out, append_sign(out, number));
    else if (type == CELL_ID || type == CELL_THOUSANDTHS)
        number_append_exact(out, type, number);
    else
        append_thousands(out, append_sign(out, number));
}

void size_append(struct buffer *out, uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    buffer_printf(out, "%.*f %s", unit > 0, size, units[unit]);
}
