#include "common/size_text.h"

#include <ctype.h>
#include <string.h>

struct error *size_parse(const char *text, uint64_t *out)
{
    static const char units[] = "KMGT";
    char *rest = NULL;
    double size = strtod(text, &rest);
    rest += strspn(rest, " ");
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit) {
        size *= (double)(UINT64_C(1) << 10 * (unit - units + 1));
        rest += 1 + (rest[1] == 'i');
    }
    rest += toupper((unsigned char)*rest) == 'B';
    if (!isdigit((unsigned char)*text) || *rest || !(size < 1e18))
        return error_new("'%s' is not a size; write it as 500M or 2G", text);
    *out = (uint64_t)size;
    return NULL;
}
