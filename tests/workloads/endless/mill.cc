// Spins until it is killed, in a method that is inlined.
volatile unsigned sink;

namespace mill
{
template <typename T> struct Wheel {
    __attribute__((always_inline)) static void step()
    {
        sink = sink * sink % 1000003 + 2; // hot
    }
};

__attribute__((noinline)) void turn()
{
    for (;;)
        Wheel<long>::step();
}
} // namespace mill

int main()
{
    mill::turn();
}
