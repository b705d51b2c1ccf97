#include "schema/coarse_tree.h"

#include "common/hash.h"

void place_index_cleanup(struct place_index *index)
{
    vector_free(&index->places);
    vector_free(&index->names);
    vector_free(&index->name_places);
    id_map_free(&index->of_place);
    id_map_free(&index->of_functions);
    id_table_cleanup(&index->with_lines);
    id_table_cleanup(&index->without_lines);
    id_table_cleanup(&index->name_of_function);
    id_map_free(&index->name_of_text);
}

/* `flat` counts a name once a sample, whichever overloads the sample has, so sums go by name. */
static struct error *add_name(struct place_index *index, uint32_t function_id, struct place ending_there,
                              bool *is_marker)
{
    struct function function;
    struct module module;
    TRY(store_function_name(index->store, function_id, &function));
    TRY(store_module(index->store, function.module, &module));
    *is_marker = module.origin == ORIGIN_MARKER && strcmp(function.name, MARKER_SMALL_CALLS) != 0;
    uint32_t name = id_table_get(&index->name_of_function, function_id);
    if (!name) {
        uint64_t text = hash_string(function.name, hash_string(module.name, module.origin));
        name = id_map_intern(&index->name_of_text, text, (uint32_t)index->name_places.count + 1);
        if (name > index->name_places.count)
            vector_push(&index->name_places, ending_there);
        *id_table_slot(&index->name_of_function, function_id) = name;
    }
    vector_push(&index->names, name);
    return NULL;
}

static struct error *add_place(struct place_index *index, struct place place, uint32_t *out)
{
    struct location location;
    TRY(store_location(index->store, place.location, &location));
    uint32_t count = place.frames && place.frames < location.frame_count ? place.frames : location.frame_count;
    uint64_t functions = 0;
    for (uint32_t i = 0; i < count; i++)
        functions = hash_bytes(&location.frames[i].function, sizeof(uint32_t), functions);
    /* A leaf with no line is no more than its functions. */
    bool has_lines = !place.frames && location.frames[count - 1].line;
    uint32_t fresh = (uint32_t)index->places.count + 1;
    *out = has_lines ? fresh : id_map_intern(&index->of_functions, functions, fresh);

    if (*out != fresh)
        return NULL;
    struct known_place known = {
        {place.location, has_lines ? 0 : count}, (uint32_t)index->names.count, has_lines ? 0 : count, false};
    for (uint32_t i = 0; i < known.name_count; i++)
        TRY(add_name(index, location.frames[i].function, (struct place){place.location, i + 1}, &known.is_marker));
    vector_push(&index->places, known);
    return NULL;
}

struct error *place_index_find(struct place_index *index, struct place place, uint32_t *out)
{
    /* These two are all that fine blocks ask for, and a table keeps neighbouring locations in one cache line. */
    if (!place.frames || place.frames == ALL_FRAMES) {
        uint32_t *known = id_table_slot(place.frames ? &index->without_lines : &index->with_lines, place.location);
        TRY(*known ? NULL : add_place(index, place, known));
        *out = *known;
        return NULL;
    }
    uint64_t key = pair_key(place.location, place.frames);
    if ((*out = id_map_get(&index->of_place, key)))
        return NULL;
    TRY(add_place(index, place, out));
    id_map_set(&index->of_place, key, *out);
    return NULL;
}
