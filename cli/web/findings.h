/* The findings of `why`, each with the state of the page that shows its evidence. */
#pragma once

#include "cli/web/topics.h"

struct error *findings_load(struct topic_state *subject);
struct error *findings_answer(struct topic_state *subject, const char *detail);
/* It has fprofctl's options and the page's own, as page/state.js keeps them. The texts go in the pool. */
void finding_page_state(const struct why *why, const struct finding *finding, struct settings *out,
                        struct string_pool *texts);
