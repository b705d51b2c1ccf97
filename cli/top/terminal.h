/* The whole terminal, by ncurses, which also restores it at a signal. */
#pragma once

#include <curses.h>

#include "common/error.h"

struct error *terminal_open(void);
void terminal_close(void);
/* Draws a line as a table wrote it, with its styles unless `emphasis` is set: that then fills the line. */
void terminal_draw(int line, const char *text, attr_t emphasis);
