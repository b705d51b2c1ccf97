// A plugin for `heap_lives plugins`. With -DOWN_NEW, it has operators that cannot be mixed with any others.
#include <cstdlib>

static char *volatile kept;

#ifdef OWN_NEW
enum {
    HEADER = 16
};

__attribute__((noipa)) void *operator new[](size_t size)
{
    return static_cast<char *>(malloc(size + HEADER)) + HEADER;
}

// As clang does by itself, even with a function that another object could replace.
__attribute__((always_inline)) inline void operator delete[](void *block) noexcept
{
    free(static_cast<char *>(block) - HEADER);
}
#endif

extern "C" void plugin_runs()
{
    kept = new char[2 << 20];
    delete[] kept;
    kept = new char[1 << 20];
}
