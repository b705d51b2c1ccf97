/* Draws on the whole terminal with ncurses, which also restores it at a signal. */
#pragma once

#include <curses.h>

#include "common/error.h"

struct error *terminal_open(void);
void terminal_close(void);
/* Draws a line that a table wrote, with its styles. If `emphasis` is set, the whole line gets that instead. */
void terminal_draw(int line, const char *text, attr_t emphasis);
