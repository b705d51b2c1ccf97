/* Who may read a database and reach its socket. */
#pragma once

#include <stdbool.h>

/* Whether files that this process makes belong to the readers' group. If not, they are for their owner alone. */
bool access_is_for_group(void);
