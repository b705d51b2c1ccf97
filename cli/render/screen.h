/* Standard output, and what it can do: a terminal has a width, colour and a pager. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "common/error.h"

struct screen {
    struct buffer text; /* written, but not yet sent */
    unsigned width;     /* 0 unless it is a terminal */
    bool has_colour;
    FILE *file; /* NULL keeps all the text */
    int write_error;
};

bool screen_is_terminal(void);
/* 0 unless it is a terminal. */
unsigned screen_width(void);
/* Close any database first: a pager waits for a person. */
void screen_open(struct screen *screen, bool wants_pager);
/* Ends a line, and sends the text once there is enough. */
void screen_end_line(struct screen *screen);
/* Sends the rest, and waits for the pager. */
struct error *screen_close(struct screen *screen);
