/* `uid` and `user`: the thread's effective user, by number and by name. */
#include <pwd.h>
#include <stdio.h>

#include "daemon/labels/label_source.h"

enum {
    USERS_MAX = 1 << 16
};

struct users {
    struct id_map name_of_uid;
    struct string_pool names;
};

static void forget_users(void *state)
{
    struct users *users = state;
    id_map_free(&users->name_of_uid);
    string_pool_free(&users->names);
}

/* A look-up may go to a directory service and hold up a commit, so each user is looked up only once. */
static const char *user_name(struct users *users, uint32_t uid, const char *otherwise)
{
    if (users->name_of_uid.count >= USERS_MAX)
        forget_users(users);
    uint32_t id = id_map_get(&users->name_of_uid, uid);
    if (!id) {
        const struct passwd *user = getpwuid(uid);
        id = string_pool_intern(&users->names, user && *user->pw_name ? user->pw_name : otherwise);
        id_map_set(&users->name_of_uid, uid, id);
    }
    return string_pool_text(&users->names, id);
}

static void describe(void *state, const struct thread_facts *thread, struct buffer *out)
{
    char number[sizeof("4294967295")];
    snprintf(number, sizeof(number), "%u", thread->task->uid);
    put_label(out, "uid", number);
    put_label(out, "user", user_name(state, thread->task->uid, number));
}

const struct label_source user_labels = {describe, sizeof(struct users), forget_users};
