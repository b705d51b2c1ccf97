/* All that fprof knows of earlier formats. */
#pragma once

#include "schema/format/database.h"

/* For the writer: brings the file to the current format, in one transaction. */
void migrate_file(struct database *db);
/* For a reader: makes the connection show the current format, and leaves the file as it is. */
void migrate_view(struct database *db);
