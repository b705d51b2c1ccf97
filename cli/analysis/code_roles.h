/* Tells a program's own code from the code that it runs on. */
#pragma once

#include "cli/analysis/grouping.h"

/* A list for a table of rules. It ends with NULL. */
#define GLOBS(...)                                                                                                     \
    (const char *const[])                                                                                              \
    {                                                                                                                  \
        __VA_ARGS__, NULL                                                                                              \
    }

/* A higher role says more about what the program was doing. */
enum code_role {
    ROLE_NONE,               /* the kernel, and the frames that stand for no code */
    ROLE_NATIVE_PRIMITIVE,   /* libc, and Go's system calls */
    ROLE_NATIVE_LIBRARY,     /* the rest of the standard library of C++, Rust or Go, and the JVM */
    ROLE_NATIVE_PROGRAM,     /* any other native code. That includes an interpreter's, and packages from elsewhere. */
    ROLE_LANGUAGE_PRIMITIVE, /* how a language that has a runtime waits: `Object.wait`, `threading.py` */
    ROLE_LANGUAGE_LIBRARY,   /* the rest of its standard library */
    ROLE_LANGUAGE_PROGRAM,   /* any other code in such a language */
};

enum code_role code_role_of(const struct code *code);
