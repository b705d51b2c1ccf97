#include "cli/top/help.h"

#include "cli/top/terminal.h"
#include "common/vector.h"

/* They fit a terminal of 80 by 24. */
static const char *const lines[] = {
    "",
    "  Enter, Right   open the row: a group's functions, a function's calls",
    "  Esc, Left      go back, or clear the search",
    "  Up, Down       move; also j, k, Page Up, Page Down, Home and End",
    "  a              the functions of all groups together",
    "  /              search",
    "",
    "  g              group in another way: by unit, by thread, by line",
    "  m              measure another kind: CPU time, waits, memory",
    "  o              show all frames and idle threads, or only your own code",
    "  n              hide or show native frames, as --no-native does",
    "  t, i           a tree of calls; the same from the leaves",
    "  s              sort by self or by total",
    "",
    "  p, Space       pause, or go on",
    "  [ ]            an earlier or a later window",
    "  + -            a longer or a shorter window",
    "  q              quit",
    "",
    "  SELF is a function's own cost. TOTAL adds all that it calls.",
};

void help_show(void)
{
    do {
        erase();
        terminal_draw(0, " fprof  keys", A_REVERSE | A_BOLD);
        for (size_t i = 0; i < COUNT_OF(lines); i++)
            terminal_draw(1 + (int)i, lines[i], 0);
        terminal_draw(LINES - 1, "Any key goes back", A_REVERSE);
        timeout(-1);
    } while (getch() == KEY_RESIZE);
}
