#include "schema/format/access.h"

#include <grp.h>
#include <string.h>
#include <unistd.h>

#include "schema/model/model.h"

bool access_is_for_group(void)
{
    const struct group *group = getgrgid(getegid());
    return group && !strcmp(group->gr_name, DATABASE_GROUP);
}
