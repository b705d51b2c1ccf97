#include "cli/why/parties.h"

#include <fnmatch.h>

#include "common/hash.h"

void parties_cleanup(struct parties *parties)
{
    vector_each (party, parties)
        vector_free(&party->programs);
    id_map_free(&parties->ids);
    string_pool_free(&parties->texts);
    vector_free(parties);
}

/* The first is the one that lasts longest: a workload outlives its pods, and a container's name its ID. */
static struct party home_of(const struct owner *owner)
{
    static const char *const keys[] = {"workload", "pod", "container_name", "image", "container", "unit"};
    struct label_set labels = owner->thread.labels;
    struct party party = {owner->process.host, label_set_find(labels, "namespace"), "", "unit", "", "", .name = ""};
    for (size_t i = 0; i < COUNT_OF(keys) && !*party.home; i++) {
        party.home = label_set_find(labels, keys[i]);
        party.home_key = keys[i];
    }
    /* systemd makes up a unit for each run or login. */
    static const char *const families[] = {"run-*", "session-*.scope"};
    for (size_t i = 0; i < COUNT_OF(families) && !strcmp(party.home_key, "unit"); i++)
        party.home = fnmatch(families[i], party.home, 0) ? party.home : families[i];
    party.unit = label_set_find(labels, "unit");
    return party;
}

static uint64_t hash_of_home(const struct party *party)
{
    return hash_string(party->home, hash_string(party->home_key, hash_string(party->namespace_name, 0)));
}

uint64_t party_identity(const struct party *party)
{
    return hash_string(party->name, hash_string(party->name_key, hash_of_home(party)));
}

bool parties_share_home(const struct party *a, const struct party *b)
{
    return *a->home && hash_of_home(a) == hash_of_home(b) && !strcmp(a->host, b->host);
}

static uint32_t intern(struct parties *parties, struct party party)
{
    uint32_t id =
        id_map_intern(&parties->ids, hash_string(party.host, party_identity(&party)), (uint32_t)parties->count + 1);
    if (id <= parties->count)
        return id;
    const char **texts[] = {&party.host, &party.namespace_name, &party.unit, &party.home, &party.name};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = string_pool_text(&parties->texts, string_pool_intern(&parties->texts, *texts[i]));
    if (party.home_party)
        party_at(parties, party.home_party)->job_count++;
    vector_push(parties, party);
    return id;
}

static uint32_t add_program(struct parties *parties, uint32_t id, const char *name)
{
    struct party *party = party_at(parties, id);
    uint32_t fresh = (uint32_t)party->programs.count + 1,
             position = id_map_intern(&parties->ids, hash_string(name, id), fresh);
    if (position == fresh)
        vector_push(&party->programs, {string_pool_keep(&parties->texts, name), 0});
    return position - 1;
}

uint32_t parties_add(struct parties *parties, const struct owner *owner, uint32_t *program)
{
    struct party party = home_of(owner);
    if (*party.home) {
        party.home_party = intern(parties, party);
        add_program(parties, party.home_party, owner->thread.program);
    }
    const char *job = label_set_find(owner->thread.labels, "job");
    party.name_key = *job ? "job" : "program";
    party.name = *job ? job : owner->thread.program;
    uint32_t id = intern(parties, party);
    *program = add_program(parties, id, owner->thread.program);
    return id;
}

const char *party_program(const struct party *party)
{
    const struct party_program *busiest = party->programs.at;
    vector_each (program, &party->programs)
        busiest = program->cpu_time > busiest->cpu_time ? program : busiest;
    return busiest && *party->name_key ? busiest->name : "";
}

bool party_home_has(const struct party *party, struct label_set labels)
{
    return !strcmp(label_set_find(labels, "namespace"), party->namespace_name) &&
           label_matches(label_key_find(party->home_key), label_set_find(labels, party->home_key), party->home);
}

void party_select(const struct party *party, struct conditions *out)
{
    if (*party->host)
        vector_push(out, condition_of_option("host", party->host));
    if (*party->namespace_name)
        vector_push(out, condition_of_option("namespace", party->namespace_name));
    vector_push(out, condition_of_option(party->home_key, *party->home ? party->home : NO_VALUE));
    if (*party->name_key)
        vector_push(out, condition_of_option(party->name_key, party->name));
}

void party_list_programs(const struct party *party, struct id_map *out)
{
    vector_each (program, &party->programs)
        id_map_set(out, hash_string(program->name, 0), 1);
}
