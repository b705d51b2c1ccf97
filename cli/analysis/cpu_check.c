#include "cli/analysis/cpu_check.h"

#include <math.h>
#include <sys/param.h>

/* A month has thousands of accounts, and none of them should stand out by chance. */
#define STANDARD_DEVIATIONS 5
/* Allows for the timer's own interrupts, and for samples at the edges of each account. */
#define SHARE_AT_THE_EDGES 0.02
/* The kernel gives some of its figures in hundredths of a second. */
#define ROUNDING (50 * MILLISECOND)

/* How far the samples are from the kernel's count, in multiples of what chance allows. */
static double excess(const struct cpu_account *account, bool allows_for_wakeups)
{
    double sampled = (double)account->stored + (double)account->lost, used = (double)account->used;
    double shortfall = used - sampled - (allows_for_wakeups ? (double)account->wakeups : 0);
    /* The timer goes on while the hypervisor has the CPU, and the kernel's account does not. */
    double surplus = account->is_lower_bound ? 0 : sampled - used - (double)account->stolen;
    double chance = STANDARD_DEVIATIONS * sqrt(MAX(MAX(sampled, used), 0) * (double)account->period);
    return MAX(shortfall, surplus) / (chance + SHARE_AT_THE_EDGES * fabs(used) + ROUNDING);
}

/* Finds the account that differs most. Returns false if chance explains every difference. */
static bool find_worst(const struct cpu_accounts *accounts, bool allows_for_wakeups, struct cpu_account *worst)
{
    double most = 1;
    vector_each (account, accounts) {
        if (excess(account, allows_for_wakeups) > most) {
            most = excess(account, allows_for_wakeups);
            *worst = *account;
        }
    }
    return most > 1;
}

static int64_t add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b); /* a damaged file's times may wrap */
}

struct error *cpu_check_read(struct store_reader *store, struct window window, struct cpu_check *out)
{
    scoped(vector) struct cpu_accounts accounts = {0};
    TRY(store_cpu_accounts(store, window, &accounts));
    *out = (struct cpu_check){0};
    struct cpu_account *total = &out->total;
    vector_each (account, &accounts) {
        total->window = account == accounts.at ? account->window : window_join(total->window, account->window);
        total->period = MAX(total->period, account->period);
        total->stored = add(total->stored, account->stored);
        total->lost = add(total->lost, account->lost);
        total->used = add(total->used, account->used);
        total->stolen = add(total->stolen, account->stolen);
        total->wakeups = add(total->wakeups, account->wakeups);
        total->is_lower_bound |= account->is_lower_bound;
    }
    vector_push(&accounts, *total);
    out->verdict = !total->period                              ? CPU_NOT_COMPARED
                   : find_worst(&accounts, true, &out->worst)  ? CPU_DIFFERS
                   : find_worst(&accounts, false, &out->worst) ? CPU_DIFFERS_BY_WAKEUPS
                                                               : CPU_AGREES;
    return NULL;
}
