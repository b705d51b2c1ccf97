/*
 * Chooses the module for a name of generated code. The writer indexes a module whole, and runtimes never run out of
 * names, so those fill one module after another; views show them as one.
 *
 * Owners share a series of modules, so that a library's names are stored once. One that adds many names gets a series
 * of its own, so that it does not make the others store theirs again.
 */
#include "common/budget.h"
#include "schema/write/writer_state.h"

enum {
    LOCATION_MEMORY = 128 /* in the writer's indexes */
};

size_t generated_module_room(void)
{
    return budget_share(SHARE_JIT_MODULE) / LOCATION_MEMORY;
}

static struct module module_of(const struct generated_name *name, uint64_t series, uint32_t generation)
{
    /* Placeholders have a module of the same name, with 0. */
    return (struct module){
        name->origin, name->module, "", "", series + generation + 1, name->is_approximate ? APPROXIMATE_LAYOUT : ""};
}

static uint32_t find_in(struct store_writer *store, const struct generated_name *name, uint64_t series,
                        uint32_t generation)
{
    struct module wanted = module_of(name, series, generation);
    uint32_t module = store_find_module(store, &wanted);
    return module ? store_find_location(store, module, name->key) : 0;
}

uint32_t store_find_generated(struct store_writer *store, const struct name_owner *owner,
                              const struct generated_name *name)
{
    uint32_t id = find_in(store, name, EVERYONE, account_of(store, EVERYONE)->generation);
    uint32_t own = id ? 0 : account_of(store, owner->key)->generation;
    if (own)
        id = find_in(store, name, owner->key, own);
    return id || own < 2 ? id : find_in(store, name, owner->key, own - 1);
}

static void start_generation(struct account *account)
{
    account->generation++;
    account->has_new_generation = true;
}

uint32_t store_module_for_generated(struct store_writer *store, const struct name_owner *owner,
                                    const struct generated_name *name)
{
    struct account *account = account_of(store, owner->key);
    if (!account->generation && ++account->shared_locations > generated_module_room() / 8)
        start_generation(account);
    if (!account->generation)
        account = account_of(store, EVERYONE);
    for (;; start_generation(account)) {
        struct module wanted = module_of(name, account->key, account->generation);
        uint32_t module = store_add_module(store, &wanted);
        if (!module || name_writer_count_locations(&store->names, module) < generated_module_room())
            return module;
    }
}
