#include "cli/render/cpu_check_text.h"

#include "cli/render/numbers.h"
#include "common/time_text.h"

static void describe_cpu_account(struct buffer *out, const struct cpu_account *account)
{
    number_append(out, CELL_DURATION, account->stored);
    buffer_put(out, " stored");
    if (account->lost) {
        buffer_put(out, " and ");
        number_append(out, CELL_DURATION, account->lost);
        buffer_put(out, " lost");
    }
    buffer_put(out, account->is_lower_bound ? "; the kernel counted at least " : "; the kernel counted ");
    number_append(out, CELL_DURATION, account->used);
}

void describe_cpu_check(struct buffer *out, const struct cpu_check *check, const char *separator)
{
    if (check->verdict == CPU_NOT_COMPARED) {
        buffer_put(out, "not compared, as the kernel has no account of what was sampled");
        return;
    }
    describe_cpu_account(out, &check->total);
    if (check->verdict == CPU_AGREES)
        return;
    const struct cpu_account *worst = &check->worst;
    buffer_printf(out, "%sthey differ by more than chance", separator);
    if (worst->used != check->total.used) {
        buffer_put(out, " from ");
        time_append_window(out, worst->window.since, worst->window.until);
        buffer_put(out, " (");
        describe_cpu_account(out, worst);
        buffer_put(out, ")");
    }
    buffer_put(out, check->verdict == CPU_DIFFERS_BY_WAKEUPS
                        ? ", as the kernel also counts the time that it takes to wake a thread or an idle CPU"
                        : ", so views of that time are wrong; please report it");
}
