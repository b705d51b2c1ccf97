#include "cli/analysis/code_roles.h"

#include <fnmatch.h>

enum subject {
    BY_MODULE,
    BY_FUNCTION,
    BY_FILE,
};

/* The first rule that matches gives the role. A rule without globs ends a table. */
struct role_rule {
    enum code_role role;
    enum subject subject;
    const char *const *globs;
};

static const struct role_rule native_rules[] = {
    {ROLE_NONE, BY_MODULE, GLOBS("\\" MISSING_FRAMES, "\\" UNKNOWN_MODULE)},
    {ROLE_NATIVE_PRIMITIVE, BY_MODULE,
     GLOBS("libc[.-]*so*", "libpthread[.-]*", "librt[.-]*", "ld-*.so*", "libgcc_s.*", "*vdso*", "fprof-heap.so")},
    /* A static program has libc within it, and any program has what libc's headers inline. */
    {ROLE_NATIVE_PRIMITIVE, BY_FUNCTION,
     GLOBS("__*", "_IO_*", "_start", "pthread_*", "futex_*", "lll_*", "sem_*wait*", "sem_post", "do_futex_wait",
           "start_thread", "clone", "clone3", "syscall", "read", "readv", "pread", "pread64", "write", "writev",
           "pwrite", "pwrite64", "recv", "recvfrom", "recvmsg", "send", "sendto", "sendmsg", "accept", "accept4",
           "connect", "poll", "ppoll", "select", "pselect", "epoll_wait", "epoll_pwait", "sleep", "usleep", "nanosleep",
           "clock_nanosleep", "pause", "wait4", "waitpid", "flock", "fcntl", "fsync", "fdatasync", "sched_yield",
           "fgets", "fread", "fwrite", "fflush", "printf", "fprintf")},
    /* Go */
    {ROLE_NATIVE_PRIMITIVE, BY_FUNCTION,
     GLOBS("runtime.futex*", "runtime.note*", "runtime.mPark", "runtime.usleep*", "runtime.epollwait*", "syscall.*",
           "*internal/syscall.*", "internal/runtime/syscall*", "golang.org/x/sys/unix.*")},
    {ROLE_NATIVE_LIBRARY, BY_FUNCTION,
     GLOBS("runtime[./]*", "internal/*", "sync[./]*", "time.*", "os[./]*", "io[./]*", "bufio.*", "fmt.*", "log[./]*",
           "net[./]*", "crypto/*", "database/sql.*")},
    /* C++ and Rust, whose libraries are mostly compiled into the program */
    {ROLE_NATIVE_LIBRARY, BY_FUNCTION,
     GLOBS("std::*", "<std::*", "<&std::*", "core::*", "<core::*", "parking_lot*::*", "<parking_lot*::*",
           "tokio::runtime::*", "tokio::loom::*", "mio::*", "absl::*", "boost::*")},
    {ROLE_NATIVE_LIBRARY, BY_FILE, GLOBS("/rustc/*", "*/include/c++/*")},
    {ROLE_NATIVE_LIBRARY, BY_MODULE,
     GLOBS("libstdc++.*", "libc++*.so*", "libgomp*", "libomp.*", "libjvm.so", "\\[jvm]")},
    {0},
};

static const struct role_rule language_rules[] = {
    {ROLE_NONE, BY_FUNCTION, GLOBS("\\[*]")},
    /* Python */
    {ROLE_LANGUAGE_PRIMITIVE, BY_FILE,
     GLOBS("*/python3*/threading.py", "*/python3*/queue.py", "*/python3*/selectors.py",
           "*/python3*/multiprocessing/synchronize.py")},
    /* Java */
    {ROLE_LANGUAGE_PRIMITIVE, BY_FUNCTION,
     GLOBS("java.lang.Object.*", "java.lang.Thread.*", "java.lang.VirtualThread.*", "*.misc.Unsafe.*",
           "java.util.concurrent.locks.*", "java.util.concurrent.TimeUnit.*", "java.util.concurrent.*managedBlock")},
    /* Packages lie within the folder of Python's own library, and of Ruby's. */
    {ROLE_LANGUAGE_PROGRAM, BY_FILE, GLOBS("*/site-packages/*", "*/dist-packages/*", "*/gems/*")},
    {ROLE_LANGUAGE_LIBRARY, BY_FILE,
     GLOBS("*/lib*/python3.*/*", "<frozen *", "node:*", "*/lib*/ruby/[0-9]*", "<internal:*", "/usr/*/perl/5.*",
           "/usr/*/perl-base/*")},
    {ROLE_LANGUAGE_LIBRARY, BY_FUNCTION,
     GLOBS("java.*", "javax.*", "jdk.*", "sun.*", "com.sun.*", "kotlin.*", "scala.*", "System.*", "Interop*::*")},
    {0},
};

static enum code_role apply_rules(const struct role_rule *rule, const struct code *code, enum code_role otherwise)
{
    const char *texts[] = {
        [BY_MODULE] = code->module->name, [BY_FUNCTION] = code->function->name, [BY_FILE] = code->definition_file};
    for (; rule->globs; rule++)
        for (const char *const *glob = rule->globs; *glob; glob++)
            if (!fnmatch(*glob, texts[rule->subject], 0))
                return rule->role;
    return otherwise;
}

/* Ruby's and PHP's functions that are written in C have frames of the language, but no file. */
static bool is_built_in(const struct code *code)
{
    return code->module->origin == ORIGIN_INTERPRETED && !*code->definition_file;
}

enum code_role code_role_of(const struct code *code)
{
    switch (code->module->origin) {
    case ORIGIN_NATIVE:
        return apply_rules(native_rules, code, ROLE_NATIVE_PROGRAM);
    case ORIGIN_JIT:
    case ORIGIN_INTERPRETED:
        return apply_rules(language_rules, code, is_built_in(code) ? ROLE_LANGUAGE_PRIMITIVE : ROLE_LANGUAGE_PROGRAM);
    default:
        return ROLE_NONE;
    }
}
