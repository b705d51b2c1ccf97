/* in_kernel module|bpf: loads code into the kernel, and keeps that busy until it is killed. For the guest only. */
#include <linux/bpf.h>
#include <linux/if_alg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DIVISIONS = 500
};

static char data[1 << 16];

/* Asking for the hash loads its module. */
static void hash_in_module(void)
{
    struct sockaddr_alg hash = {.salg_family = AF_ALG, .salg_type = "hash", .salg_name = "wp512"};
    int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);
    if (bind(algorithm, (struct sockaddr *)&hash, sizeof(hash)))
        return;
    for (int stream = accept(algorithm, NULL, NULL); write(stream, data, sizeof(data)) > 0;)
        ;
}

static void divide_in_bpf(void)
{
    struct bpf_insn code[DIVISIONS + 2] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = -1}};
    for (int i = 1; i <= DIVISIONS; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_DIV | BPF_K, .imm = 3};
    code[DIVISIONS + 1].code = BPF_JMP | BPF_EXIT;
    static union bpf_attr load, run;
    load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    load.insn_cnt = DIVISIONS + 2;
    load.insns = (unsigned long)code;
    load.license = (unsigned long)"";
    strcpy(load.prog_name, "latecomer");
    run.test.prog_fd = (unsigned)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    run.test.data_in = (unsigned long)data;
    run.test.data_size_in = 64;
    run.test.repeat = 10000;
    while (!syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)))
        ;
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "bpf"))
        divide_in_bpf();
    else
        hash_in_module();
    perror("in_kernel");
    return 1;
}
