/* Spins until it is killed, in `step`, inlined into a function that -DNAME=... names. */
static volatile unsigned sink;

static inline __attribute__((always_inline)) void step(void)
{
    sink = sink * sink % 1000003 + 2; /* hot */
}

__attribute__((noinline)) static void NAME(void)
{
    for (;;)
        step();
}

int main(void)
{
    NAME();
}
