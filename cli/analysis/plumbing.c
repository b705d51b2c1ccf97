#include "cli/analysis/plumbing.h"

#include <fnmatch.h>

#include "cli/analysis/code_roles.h"

#define ANY GLOBS("*")
#define INTERPRETERS                                                                                                   \
    GLOBS("python", "python[23]*", "libpython*", "platform-python*", "node", "nodejs", "libnode.so*", "ruby",          \
          "ruby[0-9]*", "libruby*", "perl", "perl5*", "libperl.so*", "php", "php[0-9]*", "php-*", "libphp*", "java",   \
          "libjvm.so", "libjli.so", "dotnet", "libcoreclr.so", "libhostfxr.so", "libhostpolicy.so")

/* The first rule whose modules and functions both match decides. */
static const struct {
    enum plumbing plumbing;
    const char *const *modules, *const *functions;
} rules[] = {
    {PLUMBING_START_UP, ANY,
     GLOBS("_start", "__libc_start_main*", "__libc_start_call_main", "libc_start_main_stage2", "start_thread",
           "execute_native_thread_routine", "runtime.goexit", "runtime.main", "std::rt::lang_start*",
           "std::sys*::__rust_begin_short_backtrace")},
    {PLUMBING_START_UP, GLOBS("libc[.-]*so*"), GLOBS("clone", "clone3", "__clone", "__clone3")},
    /* Garbage collection and regular expressions are costs in their own right. */
    {PLUMBING_NONE, INTERPRETERS,
     GLOBS("gc_collect*", "sre_*match", "garbage_collect*", "onig_search*", "zend_gc_collect_cycles",
           "Perl_regexec_flags", "v8::internal::Heap::CollectGarbage")},
    {PLUMBING_INTERPRETER, INTERPRETERS, ANY},
    {PLUMBING_START_UP, GLOBS("threading"), GLOBS("Thread._bootstrap*", "Thread.run")},
    {PLUMBING_START_UP, GLOBS("runpy", "importlib._bootstrap*", "_frozen_importlib*"), ANY},
    {PLUMBING_START_UP, GLOBS("\\[java]"),
     GLOBS("java.lang.Thread.run", "java.lang.Thread.runWith", "java.util.concurrent.ThreadPoolExecutor$Worker.run")},
    {PLUMBING_START_UP, GLOBS("\\[javascript]"),
     GLOBS("Module._*", "Module.load", "Module.require", "wrapModuleLoad", "executeUserEntryPoint")},
};

/* A profile may have a million functions, and a glob's first letters nearly always decide without fnmatch. */
static bool fits(const char *glob, const char *text)
{
    for (; *glob != '*' && *glob != '['; glob++, text++) {
        glob += *glob == '\\';
        if (*glob != *text || !*glob)
            return *glob == *text;
    }
    return !strcmp(glob, "*") || !fnmatch(glob, text, 0);
}

static bool fits_any(const char *const *glob, const char *text)
{
    for (; *glob; glob++)
        if (fits(*glob, text))
            return true;
    return false;
}

enum plumbing plumbing_of(const struct code *code)
{
    bool is_native = code->module->origin == ORIGIN_NATIVE;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if ((is_native || rules[i].plumbing != PLUMBING_INTERPRETER) &&
            fits_any(rules[i].modules, code->module->name) && fits_any(rules[i].functions, code->function->name))
            return rules[i].plumbing;
    return PLUMBING_NONE;
}
