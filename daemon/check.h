#pragma once

#include "daemon/capture/sampler.h"

/* Prints `name<TAB>ok|problem<TAB>text` for each requirement, without taking a sample. Returns the exit status. */
int check_machine(const struct sampler_scope *scope);
