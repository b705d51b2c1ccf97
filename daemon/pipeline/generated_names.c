#include "daemon/pipeline/generated_names.h"

uint32_t generated_location(struct generated_names *names, const struct generated_name *name, add_generated *add,
                            void *context)
{
    uint32_t id = store_find_generated(names->store, &names->owner, name);
    if (id || !store_admits_name(names->store, &names->owner, name->key))
        return id;
    int64_t before = store_name_bytes(names->store);
    id = add(names->store, context, store_module_for_generated(names->store, &names->owner, name), name->key);
    store_charge_names(names->store, &names->owner, store_name_bytes(names->store) - before);
    names->added++;
    return id;
}

uint32_t refused_location(struct store_writer *store, enum origin origin)
{
    return store_add_placeholder(store, origin, origin == ORIGIN_JIT ? JIT_MODULE : UNKNOWN_MODULE, TOO_MANY_NAMES);
}
