#include "cli/formats/inputs.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "cli/formats/database.h"
#include "cli/formats/folded_read.h"

#define INPUT_SIZE_MAX (INT64_C(4) << 30)

/* The last takes whatever the others do not, and says what is wrong with it. */
static const struct input_format input_formats[] = {
    {store_has_signature, database_input_read, false},
    {NULL, folded_read, true},
};

/* A pipe can be read only once, and not mapped. */
static struct error *copy_stream(int *fd, struct stat *file)
{
    scoped(fd) int stream = take_fd(fd);
    *fd = memfd_create("input", MFD_CLOEXEC);
    char piece[1 << 16];
    ssize_t size = 0;
    for (file->st_size = 0; file->st_size <= INPUT_SIZE_MAX && (size = read(stream, piece, sizeof(piece))) > 0;
         file->st_size += size)
        if (write(*fd, piece, (size_t)size) != size)
            return error_errno("cannot hold it in memory");
    return size < 0 ? error_errno("cannot read it") : NULL;
}

static struct error *map_file(struct input *input, int *fd)
{
    struct stat file;
    char start[32];
    ssize_t size = pread(*fd, start, sizeof(start), 0);
    if (size > 0 && store_has_signature(start, (size_t)size) && strcmp(input->path, "-") != 0)
        return NULL;
    if (fstat(*fd, &file) || S_ISDIR(file.st_mode))
        return error_new("a directory is not an fprof database; give -i a file");
    if (!S_ISREG(file.st_mode))
        TRY(copy_stream(fd, &file));
    if (!file.st_size || file.st_size > INPUT_SIZE_MAX)
        return error_new(file.st_size ? "it is larger than 4 GB; split it" : "it is empty; give -i a profile");
    const void *bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, *fd, 0);
    if (bytes == MAP_FAILED)
        return error_errno("cannot read it");
    input->bytes = reader_of(bytes, (size_t)file.st_size);
    if (store_has_signature(bytes, (size_t)file.st_size))
        return error_new("a database cannot be read from standard input or a pipe; give its path to -i");
    while (input->format->recognises && !input->format->recognises(bytes, (size_t)file.st_size))
        input->format++;
    return NULL;
}

struct error *inputs_add(struct inputs *inputs, const char *path)
{
    vector_push(inputs, {path, input_formats, reader_of(NULL, 0)});
    scoped(fd) int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    /* What cannot be opened is taken for a database, whose errors say how to get one. */
    return fd < 0 ? NULL : error_wrap(map_file(vector_last(inputs), &fd), "%s", path);
}

void inputs_cleanup(struct inputs *inputs)
{
    vector_each (input, inputs)
        if (reader_left(&input->bytes))
            munmap((void *)input->bytes.at, reader_left(&input->bytes));
    vector_free(inputs);
}
