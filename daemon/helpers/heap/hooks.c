/*
 * The library that `record --kind alloc` preloads. It has a hook for each function of functions.h. Those of libc and
 * C++ are exported, and bindings.c puts the others in place.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "daemon/helpers/heap/bindings.h"
#include "daemon/helpers/heap/functions.h"
#include "daemon/helpers/heap/python.h"
#include "daemon/helpers/heap/sampling.h"

// NOLINTBEGIN(performance-no-int-to-ptr, bugprone-reserved-identifier): the hooks stand in for others' functions

/* With its version of glibc 2.34, a program that has an older glibc would not start. */
#ifdef __aarch64__
#define FIRST_GLIBC "GLIBC_2.17"
#else
#define FIRST_GLIBC "GLIBC_2.2.5"
#endif
__asm__(".symver dlsym, dlsym@" FIRST_GLIBC);

#define PARAMETERS u64 a, u64 b, u64 c, u64 d, u64 e, u64 f
#define ARGUMENTS a, b, c, d, e, f
#define EXPORTED_FUNCTIONS(X) LIBC_FUNCTIONS(X) CXX_OPERATORS(X)
#define HIDDEN_FUNCTIONS(X) OPTIONAL_FUNCTIONS(X) X(mi_heap_destroy, 0)

#define AS_NUMBER(name, form) HOOK_##name,
enum hook_number {
    EXPORTED_FUNCTIONS(AS_NUMBER) HIDDEN_FUNCTIONS(AS_NUMBER) HOOK_COUNT
};

#define DECLARE_EXPORTED(name, form) EXPORTED heap_function hook_##name __asm__(#name);
#define DECLARE_HIDDEN(name, form) static heap_function hook_##name;
EXPORTED_FUNCTIONS(DECLARE_EXPORTED)
HIDDEN_FUNCTIONS(DECLARE_HIDDEN)

#define AS_HOOK(name, form) {#name, hook_##name, NULL, false},
#define AS_OPTIONAL_HOOK(name, form) {#name, hook_##name, NULL, true},
static struct hook hooks[HOOK_COUNT] = {EXPORTED_FUNCTIONS(AS_HOOK) HIDDEN_FUNCTIONS(AS_OPTIONAL_HOOK)};

/* Other libraries' constructors may allocate before ours has run. False for dlsym's own allocations, which may fail. */
static bool start(void)
{
    static bool is_starting, has_started;
    if (is_starting)
        return has_started;
    is_starting = true;
    int saved = errno;
#define FIND_NEXT(name, form) hooks[HOOK_##name].next = (heap_function *)dlsym(RTLD_NEXT, #name);
    LIBC_FUNCTIONS(FIND_NEXT)
    sampling_start();
    errno = saved;
    return has_started = true;
}

/* The definition may also be in a plugin that an earlier constructor has opened. */
static heap_function *find_operator(const char *name)
{
    int saved = errno;
    heap_function *found = (heap_function *)dlsym(RTLD_NEXT, name);
    errno = saved;
    return found ? found : bindings_find(name);
}

static __attribute__((noinline, cold)) bool find_next(struct hook *hook)
{
    if (start() && !hook->next)
        hook->next = find_operator(hook->name);
    return hook->next;
}

/*
 * If the program starts without the operator, each plugin may come with its own, and the loader must be left to choose.
 * If it has one, that is found now, because a later dlsym would free the text that the program has had from dlerror.
 */
static void settle_operator(struct hook *hook)
{
    /* The program's own comes before ours, and it calls that directly, so hooks would see only some of the calls. */
    if (bindings_find_in(getauxval(AT_PHDR), hook->name))
        return;
    if (bindings_find(hook->name)) {
        find_next(hook);
    } else {
        bindings_unexport(hook->name);
        hook->is_optional = true;
    }
}

static size_t string_size(const char *text)
{
    size_t size = 1;
    while (text && *text++)
        size++;
    return size;
}

/* One function may call another that is hooked, as `new` calls malloc. Then the inner call counts. */
FORM_INLINE u64 call_allocating(struct hook *hook, u32 form, PARAMETERS)
{
    const u64 arguments[FORM_ARGUMENTS] = {a, b, c, d};
    u64 old_block = form_old_block(form, arguments), size = form_size(form, arguments);
    bool is_resizing = old_block && UNLIKELY(may_be_known(old_block)) && begin_resize(old_block);
    size_t quiet_before = quiet_bytes, noted_before = allocations_noted;
    u64 result = hook->next(ARGUMENTS), block = result;
    if (form & RETURNS_STATUS)
        block = (int)result ? 0 : *(u64 *)a;
    if (form & RETURNS_SIZE)
        block = result >= size ? old_block : 0;
    if (is_resizing)
        end_resize(old_block, resize_outcome(form, block, size));
    if (!block || quiet_bytes != quiet_before || allocations_noted != noted_before)
        return result;
    if (form & RETURNS_STRING)
        size = string_size((const char *)block);
    if (!is_quiet(size))
        note_allocation(block, size);
    return result;
}

FORM_INLINE u64 call_slowly(struct hook *hook, u32 form, PARAMETERS)
{
    if (UNLIKELY(!hook->next) && !find_next(hook))
        return form & RETURNS_STATUS ? ENOMEM : 0;
    if (form_allocates(form))
        return call_allocating(hook, form, ARGUMENTS);
    if (may_be_known(a))
        note_free(a);
    return hook->next(ARGUMENTS);
}

/* Most calls of malloc and of any free need nothing afterwards. A thread's first call is never quiet. */
FORM_INLINE bool can_pass_on(enum hook_number number, u32 form, u64 first_argument)
{
    return number == HOOK_malloc
               ? is_quiet(first_argument)
               : !form_allocates(form) && !UNLIKELY(may_be_known(first_argument) || !hooks[number].next);
}

/* The slow way is a function of its own, so that the fast one needs no frame. */
#define DEFINE(name, form)                                                                                             \
    static __attribute__((noinline)) u64 slow_##name(PARAMETERS)                                                       \
    {                                                                                                                  \
        return call_slowly(&hooks[HOOK_##name], form, ARGUMENTS);                                                      \
    }                                                                                                                  \
    u64 hook_##name(PARAMETERS)                                                                                        \
    {                                                                                                                  \
        return can_pass_on(HOOK_##name, form, a) ? hooks[HOOK_##name].next(ARGUMENTS) : slow_##name(ARGUMENTS);        \
    }
EXPORTED_FUNCTIONS(DEFINE)
OPTIONAL_FUNCTIONS(DEFINE)

static bool note_destroyed(const void *heap __attribute__((unused)), const void *area __attribute__((unused)),
                           void *block)
{
    note_free((u64)block);
    return true;
}

static u64 hook_mi_heap_destroy(PARAMETERS)
{
    heap_function *visit_blocks = bindings_find("mi_heap_visit_blocks");
    if (visit_blocks && a)
        visit_blocks(a, true, (u64)note_destroyed, 0, 0, 0);
    return hooks[HOOK_mi_heap_destroy].next(ARGUMENTS);
}

static void prepare_object(u64 address)
{
    int saved = errno;
    if (start())
        bindings_redirect(address, hooks, HOOK_COUNT);
    python_use_malloc(address);
    errno = saved;
}

/*
 * Each object's _init calls this if it exists, after the object is relocated and before its constructors run. A hook
 * on dlopen would come too late for those, and would change whose RUNPATH is searched.
 */
EXPORTED void __gmon_start__(void)
{
    prepare_object((u64)__builtin_return_address(0));
}

typedef void fork_handler(void);
/* glibc's pthread_atfork is a stub in each object that calls this, which musl lacks. */
EXPORTED __attribute__((weak)) int __register_atfork(fork_handler *, fork_handler *, fork_handler *, void *);

__attribute__((constructor)) static void load(void)
{
    int saved = errno;
    start();
    sampling_start();
#define SETTLE_OPERATOR(name, form) settle_operator(&hooks[HOOK_##name]);
    CXX_OPERATORS(SETTLE_OPERATOR)
    /* The linker may have left the program's own call of __gmon_start__ out. */
    prepare_object(getauxval(AT_PHDR));
    typeof(__register_atfork) *at_fork = __register_atfork;
    if (!at_fork)
        at_fork = (typeof(at_fork))dlsym(RTLD_DEFAULT, "pthread_atfork");
    if (at_fork)
        at_fork(sampling_before_fork, NULL, sampling_start_child, NULL);
    errno = saved;
}

// NOLINTEND(performance-no-int-to-ptr, bugprone-reserved-identifier)
