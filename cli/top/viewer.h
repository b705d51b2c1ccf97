/* `top`: what is on the screen, and what each key does to it. */
#pragma once

#include "cli/commands/invocation.h"

struct error *viewer_run(const struct invocation *invocation);
