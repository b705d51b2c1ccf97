#include "common/buffer.h"

#include <stdarg.h>

void buffer_printf(struct buffer *out, const char *format, ...)
{
    for (size_t room = 128;;) {
        vector_reserve(out, out->count + room);
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf((char *)out->at + out->count, room, format, arguments);
        va_end(arguments);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            out->count += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}
