/*
 * Interrupts a Python program every few milliseconds, wherever it is, and has its interpreter report its own frames:
 * faulthandler's handler of SIGPROF writes them to a file. The native frames above that handler spell the report's
 * number, and it lingers there, so a profiler's sample can be paired with the report of the same moment.
 */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

enum {
    LINGER_NS = 1000000,
    PAUSE_US = 1000
};

static struct sigaction faulthandler;
static unsigned *reports; /* shared with forked children */
static int output;
static sigjmp_buf before_report;

static long thread_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void give_up_report(int signal __attribute__((unused)))
{
    siglongjmp(before_report, 1);
}

/* faulthandler crashes on a frame that is only half linked. Such a report does not count. */
static void report_frames(void)
{
    struct sigaction usual;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = give_up_report}, &usual);
    if (sigsetjmp(before_report, 1))
        dprintf(output, "\n<crashed>\n");
    else
        faulthandler.sa_handler(SIGPROF);
    sigaction(SIGSEGV, &usual, NULL);
}

OWN_FRAME static void witness_report(void)
{
    long end = thread_time() + LINGER_NS;
    report_frames();
    while (thread_time() < end)
        ;
}

static void witness_0(unsigned number);
static void witness_1(unsigned number);

/* The lowest bit is outermost. */
#define SPELL(number) (!(number) ? witness_report() : (number) % 2 ? witness_1((number) / 2) : witness_0((number) / 2))

OWN_FRAME static void witness_0(unsigned number)
{
    SPELL(number);
}

OWN_FRAME static void witness_1(unsigned number)
{
    SPELL(number);
}

/* Timers do not survive a fork, so a child calls this again. */
void witness_resume(void)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = PAUSE_US}, NULL);
}

static void on_timer(int signal __attribute__((unused)))
{
    int saved_errno = errno;
    unsigned number = __atomic_add_fetch(reports, 1, __ATOMIC_RELAXED);
    char heading[32];
    if (write(output, heading, (size_t)snprintf(heading, sizeof(heading), "\nReport %u\n", number)) > 0)
        SPELL(number);
    witness_resume();
    errno = saved_errno;
}

unsigned witness_count(void)
{
    return *reports;
}

/* Call it after faulthandler.register(SIGPROF, fd). */
void witness_start(int fd)
{
    output = fd;
    reports = mmap(NULL, sizeof(*reports), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART}, &faulthandler);
    witness_resume();
}
