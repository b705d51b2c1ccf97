/*
 * Points a loaded object's references to an allocator at the hooks, where exporting the hook would not do:
 *
 *   - An object opened with RTLD_DEEPBIND finds libc's malloc before ours.
 *   - A program that finds a function such as sdallocx takes it that jemalloc is there.
 *   - A plugin of a C program may bring its own operator new, which ours must not displace.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/core/abi.h"

/* It serves for every function of an allocator, as none has more arguments, or any but integers and pointers. */
typedef u64 heap_function(u64, u64, u64, u64, u64, u64);

struct hook {
    const char *name;
    heap_function *function;
    heap_function *next; /* which it calls; NULL until that is known */
    bool is_optional;    /* The first object that refers to it decides `next`. */
};

/* In the first loaded object that defines it, this library aside. NULL if none does. It leaves dlerror alone. */
heap_function *bindings_find(const char *name);
/* The same, but only in the object that holds the address. */
heap_function *bindings_find_in(u64 address, const char *name);
/* Objects that are loaded from now on do not find this library's function of that name. */
void bindings_unexport(const char *name);
/* Rebinds the object that holds the address, which must be relocated already. */
void bindings_redirect(u64 address, struct hook *hooks, size_t count);
