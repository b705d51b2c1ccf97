// C++ to be named. Tests find an instruction by the constant that it stores.
volatile int sink;

#define INLINED __attribute__((always_inline))
#define APART __attribute__((noinline))

namespace app
{
template <typename T> struct Grid {
    INLINED void fill(T)
    {
        sink = 0x5eed0001;
    }
    APART bool operator<(const Grid &) const
    {
        sink = 0x5eed0002;
        return sink;
    }
};

namespace
{
struct Private {
    INLINED static void touch()
    {
        sink = 0x5eed0003;
    }
};
} // namespace

APART void run(int count)
{
    Grid<long>().fill(count);
    Private::touch();
    [](int) INLINED { sink = 0x5eed0004; }(count);
    [](int value) APART {
        sink = 0x5eed0005;
        sink = value;
    }(count);
}
} // namespace app

int main(int count, char **)
{
    app::run(count);
    return app::Grid<int>() < app::Grid<int>();
}
