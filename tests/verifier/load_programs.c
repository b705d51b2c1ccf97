/*
 * load_programs [fprofd's OPTION]...: loads the BPF programs as fprofd would, and attaches none. Prints the name of
 * each, which the kernel cuts to 15 letters, and how many instructions the verifier went through.
 */
#include <bpf/bpf.h>
#include <glob.h>

#include "common/clock.h"
#include "daemon/kinds/sources.h"
#include "daemon/options.h"

static void print_if_program(const char *fd_path)
{
    char target[64] = "";
    struct bpf_prog_info program = {0};
    int fd = (int)strtol(strrchr(fd_path, '/') + 1, NULL, 10);
    if (readlink(fd_path, target, sizeof(target) - 1) > 0 && !strcmp(target, "anon_inode:bpf-prog") &&
        !bpf_obj_get_info_by_fd(fd, &program, &(uint32_t){sizeof(program)}))
        printf("%s %u\n", program.name, program.verified_insns);
}

int main(int argc, char **argv)
{
    scoped(options) struct options options = {0};
    int status = options_read(argc, argv, &options);
    if (status != OPTIONS_OK)
        return status;
    scoped(sampler) struct sampler *sampler = NULL;
    struct error *error = sources_load(&options.scope, SECOND / options.frequency, &sampler);
    if (error)
        return error_report(error);
    glob_t fds;
    if (glob("/proc/self/fd/*", 0, NULL, &fds))
        return error_report(error_new("cannot list /proc/self/fd"));
    for (size_t i = 0; i < fds.gl_pathc; i++)
        print_if_program(fds.gl_pathv[i]);
    globfree(&fds);
    return EXIT_SUCCESS;
}
