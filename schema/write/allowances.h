/*
 * Shares out the room for names. A name stays for as long as any tier has a sample with it, so a program that never
 * stops making names would otherwise fill the database.
 *
 * Names may take a quarter of max-size: the pool. What an owner adds is charged to four accounts: its own, its
 * group's, its family's and everyone's. The charges are rows of `name_charges`, which expire with the samples of their
 * time.
 */
#pragma once

#include "schema/write/store_writer.h"

struct account {
    uint64_t key;
    bool is_loaded;
    int64_t bytes, unsaved; /* the first includes the second */
    int64_t since;          /* of its oldest charge */
    uint32_t generation;    /* of its modules for generated code */
    uint32_t shared_locations;
    bool has_new_generation, was_refused;
};

struct allowances {
    VECTOR(struct account) accounts;
    struct id_map place_of_key;
    struct refused_name *refused;
};

/* The account of all owners together. */
#define EVERYONE 0

/* Valid until the next call. */
struct account *account_of(struct store_writer *store, uint64_t key);
/* Before a commit. */
void allowances_save(struct store_writer *store);
/* For when charges have expired. */
void allowances_reload(struct allowances *allowances);
void allowances_cleanup(struct allowances *allowances);
