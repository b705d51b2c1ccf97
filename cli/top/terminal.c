#include "cli/top/terminal.h"

#include "cli/render/report.h"
#include "cli/render/text_width.h"
#include "common/text.h"

enum {
    ESCAPE_MILLISECONDS = 30
};

static SCREEN *session;
static attr_t attributes[STYLE_COUNT] = {[STYLE_FAINT] = A_DIM, [STYLE_STRONG] = A_BOLD};

static void choose_colours(void)
{
    static const short colours[STYLE_COUNT] = {
        [STYLE_KERNEL] = COLOR_CYAN, [STYLE_WARM] = COLOR_YELLOW, [STYLE_HOT] = COLOR_RED, [STYLE_GOOD] = COLOR_GREEN};
    const char *no_colour = getenv("NO_COLOR");
    if ((no_colour && *no_colour) || !has_colors() || start_color() == ERR || use_default_colors() == ERR)
        return;
    for (short style = 0; style < (short)STYLE_COUNT; style++)
        if (colours[style] && init_pair(style, colours[style], -1) == OK)
            attributes[style] = (attr_t)COLOR_PAIR(style);
}

struct error *terminal_open(void)
{
    session = newterm(NULL, stdout, stdin);
    if (session && !tigetstr("cup"))
        terminal_close();
    if (!session)
        return error_new("this terminal cannot show top; set TERM, or use `fprofctl ps` and `fprofctl flat`");
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_MILLISECONDS);
    curs_set(0);
    choose_colours();
    return NULL;
}

void terminal_close(void)
{
    endwin();
    delscreen(take(&session));
}

void terminal_draw(int line, const char *text, attr_t emphasis)
{
    if (move(line, 0) == ERR)
        return;
    attrset(emphasis);
    scoped(vector) struct buffer fitted = {0};
    for (size_t room = (size_t)COLS; *text && room;) {
        for (enum style style = 0; style < STYLE_COUNT; style++) {
            if (text_starts_with(text, style_code(style))) {
                attrset(emphasis ? emphasis : attributes[style]);
                text += strlen(style_code(style));
            }
        }
        scoped(memory) char *run = xasprintf("%.*s", (int)strcspn(text, "\033"), text);
        fitted.count = 0;
        room -= text_append_fitted(&fitted, run, room);
        addstr(buffer_text(&fitted));
        text += strlen(run);
    }
    mvchgat(line, 0, emphasis & A_REVERSE ? -1 : 0, emphasis, 0, NULL);
}
