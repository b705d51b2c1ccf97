/* Ticks over, but for a burst in the middle. */
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void checksum(void)
{
    for (int i = 0; i < 200000; i++)
        sink = sink * 31 + 7; // the hot line
}

__attribute__((noinline)) static void work_for(clock_t ticks)
{
    for (clock_t end = clock() + ticks; clock() < end;)
        checksum();
}

__attribute__((noinline)) static void tick_over(void)
{
    for (int i = 0; i < 30; i++) {
        work_for(CLOCKS_PER_SEC / 500);
        usleep(20000);
    }
}

__attribute__((noinline)) static void rebuild_index(void)
{
    work_for(CLOCKS_PER_SEC / 2);
    sink++;
}

int main(void)
{
    tick_over();
    rebuild_index();
    tick_over();
    return 0;
}
