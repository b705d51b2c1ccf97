/* Calls an empty function of plugin.c. */
#include "../modes.h"

void do_nothing(void);

int main(void)
{
    REPEAT_FOR(0.3, 10000)
    do_nothing();
}
