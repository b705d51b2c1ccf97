/* heap_lives MODE [LIBRARY...]: memory that plain hooks would miss or misjudge. Built with -DPLUGIN, it is the plugin.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef RTLD_DEEPBIND /* as with musl */
#define RTLD_DEEPBIND 0
#endif

#define PLAIN __attribute__((noipa))
#define MB (1UL << 20)

static void *volatile kept;

#ifdef PLUGIN
__attribute__((constructor)) PLAIN static void plugin_starts(void)
{
    kept = malloc(MB);
}

PLAIN void plugin_swaps(void *block)
{
    free(block);
    kept = calloc(2, MB);
}
#else
PLAIN static void given_to_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_LAZY | RTLD_DEEPBIND);
    ((void (*)(void *))dlsym(plugin, "plugin_swaps"))(malloc(4 * MB));
    kept = NULL;
}

/* It prints whether the C++ library is there after each. */
static void run_plugins(char **paths)
{
    for (; *paths; paths++) {
        void *plugin = dlopen(*paths, RTLD_LAZY);
        ((void (*)(void))dlsym(plugin, "plugin_runs"))();
        printf("%d", dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD) != NULL);
        dlclose(plugin);
    }
}

static void embed_python(const char *path)
{
    void *python = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    ((void (*)(void))dlsym(python, "Py_Initialize"))();
    ((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))("kept = [str(n) for n in range(10**6)]");
}

#define KEEPS(name, size)                                                                                              \
    PLAIN static void *name(void *unused)                                                                              \
    {                                                                                                                  \
        kept = calloc(1, size);                                                                                        \
        return unused;                                                                                                 \
    }
KEEPS(in_ended_thread, MB)
KEEPS(in_ended_child, 2 * MB)
KEEPS(in_killed_child, 3 * MB)
KEEPS(before_exec, 4 * MB)

static void print_time(void)
{
    usleep(5000);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    dprintf(1, "@%ld.%09ld\n", (long)now.tv_sec, now.tv_nsec);
    usleep(5000);
}

static void endings(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, in_ended_thread, NULL);
    pthread_join(thread, NULL);
    if (!fork())
        in_ended_child(NULL), in_ended_child(NULL), print_time(), _exit(0);
    wait(NULL);
    if (!fork())
        in_killed_child(NULL), raise(SIGKILL);
    wait(NULL);
    if (!fork())
        before_exec(NULL), execl("/bin/true", "true", (char *)NULL);
    wait(NULL);
    print_time();
}

static void *touch(char *block, size_t size)
{
    for (size_t i = 0; i < size; i += 4096)
        ((volatile char *)block)[i] = 1;
    return block;
}

PLAIN static void maps(size_t size)
{
    kept = touch(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
}

/* The last block stays, so that the allocator cannot give the others back. */
PLAIN static void allocates_and_frees(void)
{
    static void *blocks[600];
    for (int i = 0; i < 600; i++)
        blocks[i] = touch(malloc(100000), 100000);
    for (int i = 0; i < 599; i++)
        free(blocks[i]);
}

int main(int count __attribute__((unused)), char **arguments)
{
    if (!strcmp(arguments[1], "plugin")) {
        given_to_plugin(arguments[2]);
    } else if (!strcmp(arguments[1], "plugins")) {
        run_plugins(arguments + 2);
    } else if (!strcmp(arguments[1], "python")) {
        embed_python(arguments[2]);
    } else if (!strcmp(arguments[1], "endings")) {
        endings();
    } else if (!strcmp(arguments[1], "growth")) {
        free(touch(malloc(90 * MB), 90 * MB));
        maps(20 * MB);
        print_time();
        maps(40 * MB);
    } else {
        allocates_and_frees();
    }
    return 0;
}
#endif
