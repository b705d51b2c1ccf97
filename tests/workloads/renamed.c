/* Forks two workers that rename themselves, as a server's do. One spins for a while, and one sleeps for ever. */
#define _GNU_SOURCE
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
    pid_t spinner = fork();
    if (!spinner) {
        prctl(PR_SET_NAME, "spinner");
        while (clock() < CLOCKS_PER_SEC / 10) {
        }
    } else if (!fork()) {
        prctl(PR_SET_NAME, "sleeper");
        close_range(0, ~0U, 0); /* whoever reads its output need not wait for it */
        pause();
    } else {
        waitpid(spinner, NULL, 0);
    }
    return 0;
}
