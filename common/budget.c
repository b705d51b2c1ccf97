#include "common/budget.h"

#include <stdatomic.h>

static size_t cap_bytes = (size_t)6 << 30;
static atomic_ptrdiff_t charged_bytes;

void budget_set(size_t cap)
{
    cap_bytes = cap;
    charged_bytes = 0;
}

size_t budget_share(enum share share)
{
    return cap_bytes / SHARE_ALL * share;
}

void budget_charge(ptrdiff_t bytes)
{
    charged_bytes += bytes;
}

size_t budget_charged(void)
{
    return (size_t)charged_bytes;
}
