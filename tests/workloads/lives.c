/* The turns that a process's life can take. -DWORK names the function that tells two builds apart. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"

SPINNER(WORK)
SPINNER(earlier)
SPINNER(later)

/* SECONDS [COMMAND...] */
NOINLINE void spin(char **arguments)
{
    WORK(atof(arguments[0]));
    if (arguments[1])
        MUST(execv(arguments[1], arguments + 1) == 0);
}

NOINLINE void tell_pid(char **arguments)
{
    char in_proc[16] = "";
    MUST(readlink("/proc/self", in_proc, sizeof(in_proc) - 1) > 0);
    printf("%s %d\n", in_proc, getpid());
    WORK(0.1);
    KEEP_FRAME();
}

NOINLINE void orphan(char **arguments)
{
    pid_t parent = getpid();
    if (fork())
        return;
    while (getppid() == parent)
        usleep(1000);
    later(0.1);
    printf("%d\n", getpid());
}

NOINLINE void reuse_pid(char **arguments)
{
    pid_t pid = fork();
    if (!pid) {
        earlier(0.1);
        _exit(0);
    }
    wait(NULL);
    struct clone_args same = {.exit_signal = SIGCHLD, .set_tid = (size_t)&pid, .set_tid_size = 1};
    long again = syscall(SYS_clone3, &same, sizeof(same));
    if (!again) {
        later(0.1);
        _exit(0);
    }
    MUST(again == pid && wait(NULL) == pid);
    printf("%d\n", pid);
}

NOINLINE void run_plugin(const char *path, double seconds)
{
    void *library = dlopen(path, RTLD_NOW);
    MUST(library);
    void (*enter)(double) = dlsym(library, "enter_plugin");
    printf("%p\n", enter);
    enter(seconds);
    dlclose(library);
}

static pthread_t main_thread;

NOINLINE void *survivor(void *path)
{
    pthread_join(main_thread, NULL);
    later(0.1);
    run_plugin(path, 0.1);
    return NULL;
}

/* LIBRARY */
NOINLINE void lose_main_thread(char **arguments)
{
    pthread_t thread;
    main_thread = pthread_self();
    MUST(pthread_create(&thread, NULL, survivor, arguments[0]) == 0);
    pthread_exit(NULL);
}

/* (LIBRARY SECONDS)... */
NOINLINE void plugins(char **arguments)
{
    for (; *arguments; arguments += 2)
        run_plugin(arguments[0], atof(arguments[1]));
}

NOINLINE void *rename_itself(void *unused)
{
    prctl(PR_SET_NAME, "old name");
    earlier(0.1);
    prctl(PR_SET_NAME, "new name");
    later(0.1);
    return NULL;
}

NOINLINE void rename_thread(char **arguments)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, rename_itself, NULL) == 0);
    pthread_join(thread, NULL);
}

/* CGROUP.PROCS */
NOINLINE void move(char **arguments)
{
    earlier(0.1);
    FILE *members = fopen(arguments[0], "w");
    MUST(members && fputs("0", members) >= 0 && fclose(members) == 0);
    later(0.1);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    MODE(spin)
    MODE(tell_pid)
    MODE(orphan)
    MODE(reuse_pid)
    MODE(lose_main_thread)
    MODE(plugins)
    MODE(rename_thread)
    MODE(move)
    return 2;
}
