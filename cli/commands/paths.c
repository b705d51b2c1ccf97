#include "cli/commands/paths.h"

#include <sys/stat.h>

#include "cli/formats/inputs.h"

bool paths_are_databases(const struct paths *paths)
{
    vector_each (path, paths)
        if (!path_is_database(*path))
            return false;
    return true;
}

bool paths_have_file(const struct paths *paths, const char *path)
{
    struct stat wanted, file;
    if (stat(path, &wanted))
        return false;
    vector_each (listed, paths)
        if (!stat(*listed, &file) && file.st_dev == wanted.st_dev && file.st_ino == wanted.st_ino)
            return true;
    return false;
}
