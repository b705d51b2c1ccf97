/*
 * Python carves its small objects out of mappings of its own. PYTHONMALLOC=malloc would stop that, but -I ignores the
 * variable, and a free-threaded Python refuses to start with it, be it the command or any of its children.
 */
#include "daemon/helpers/heap/python.h"

#include "daemon/helpers/heap/bindings.h"

enum python_domain {
    PYTHON_RAW,
    PYTHON_BUFFERS,
    PYTHON_OBJECTS
};

struct python_allocator {
    void *context, *malloc, *calloc, *realloc, *free;
};

/* Python reads PYTHONMALLOC later, so the user's own choice still holds. */
void python_use_malloc(u64 address)
{
    heap_function *set_allocator = bindings_find_in(address, "PyMem_SetAllocator");
    /* Only a free-threaded Python has this. Its collector finds objects through its own allocator, which must stay. */
    if (!set_allocator || bindings_find_in(address, "_Py_DecRefShared"))
        return;
    heap_function *get_allocator = bindings_find_in(address, "PyMem_GetAllocator");
    heap_function *has_started = bindings_find_in(address, "Py_IsInitialized");
    if (!get_allocator || !has_started || (int)has_started(0, 0, 0, 0, 0, 0))
        return;
    struct python_allocator raw;
    get_allocator(PYTHON_RAW, (u64)&raw, 0, 0, 0, 0);
    set_allocator(PYTHON_BUFFERS, (u64)&raw, 0, 0, 0, 0);
    set_allocator(PYTHON_OBJECTS, (u64)&raw, 0, 0, 0, 0);
}
