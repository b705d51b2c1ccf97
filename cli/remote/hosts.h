/*
 * The machines of -H. A host answers a question with an excerpt: a small database with only the rows that are needed.
 * Each host is an input with the path `ssh://HOST`, which opens the excerpt that it sent last. So code that is about to
 * read samples, metrics or events calls hosts_fetch first.
 *
 * Every command reads its inputs in turn, and all in the same way. So a question for one host goes to all at once,
 * and the others' answers are there when their turn comes. One failure fails them all.
 */
#pragma once

#include "cli/remote/protocol.h"

#define HOST_PATH_PREFIX "ssh://"

/* Refuses anything but `[USER@]HOST`, so that ssh cannot take the name for an option. */
struct error *host_check_name(const char *name);
/* The name that was given to -H, or NULL if the input is no host. */
const char *host_of_input(const char *path);

/* Logs in to the hosts with those paths, unless it has done so. Each then has an excerpt with its runs and kinds. */
struct error *hosts_connect(const char *const *paths, size_t count);
/* Gives the input an excerpt with the answer. It does nothing if the input is no host, or after hosts_fetch_parts. */
struct error *hosts_fetch(const char *path, const struct host_question *question);
/* Gives each host an excerpt that stays, with those parts of all its kinds, their metrics, and the events. */
struct error *hosts_fetch_parts(const struct history_parts *parts);
/* Later queries fetch their own rows again. */
void hosts_release_parts(void);
/* For the keys of a host among the inputs. The answer lasts until the next question. */
struct error *hosts_ask(const char *path, const struct host_question *question, struct host_answer *out);
/* For the output of a command, from a host that is no input. The answer lasts likewise. */
struct error *host_ask_alone(const char *name, const struct host_question *question, struct host_answer *out);
/* Whether an fprofd ran there at its last answer. */
bool host_has_writer(const char *path);

/* Call it before an exec of another of fprofctl's programs, which then needs no second login. */
void hosts_hand_over(void);
/* As closefrom, but the logins stay. */
void hosts_close_other_files(int first);
