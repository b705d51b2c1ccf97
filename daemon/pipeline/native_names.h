/* Has the worker name offsets in a binary, and stores them as locations. */
#pragma once

#include "common/id_map.h"
#include "daemon/capture/binaries.h"
#include "schema/write/store_writer.h"

struct native_names;

struct native_names *native_names_new(struct store_writer *store);
void native_names_free(struct native_names *names);

struct module native_module(const struct binary_loan *binary);
/* Every offset has a location afterwards, if only an unnamed one. */
void native_names_add(struct native_names *names, const struct binary_loan *binary, uint32_t module,
                      const uint64_t *offsets, size_t count);
/* Lets the worker drop the files that have not been used of late, and exit when it has none. */
void native_names_sweep(struct native_names *names);
/* Makes the worker look for debug files again. */
void native_names_restart(struct native_names *names);
