/* A library whose time goes to a function that -DWORK names. */
#include "spin.h"

static SPINNER(WORK)

    void enter_plugin(double seconds)
{
    WORK(seconds);
    KEEP_FRAME();
}

void do_nothing(void)
{
}
