/*
 * service [idle|daemon [wait]]: serves until it is killed. With `wait`, it first waits for its input to end.
 * -DCHECKING=SECONDS makes another build, with that much more work
 * for each request.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

#ifndef CHECKING
#define CHECKING 0
#endif

SPINNER(render_page)
SPINNER(check_token)

int main(int argc, char **argv)
{
    if (argc > 2)
        getchar();
    if (argc > 1 && !strcmp(argv[1], "daemon") && fork())
        return 0;
    if (argc > 1)
        return pause();
    for (;;) {
        render_page(0.002);
        if (CHECKING > 0)
            check_token(CHECKING);
        usleep(10000);
    }
}
