#include "cli/top/viewer.h"

#include <sys/param.h>

#include "cli/commands/stored_kinds.h"
#include "cli/commands/top.h"
#include "cli/formats/database.h"
#include "cli/render/text_width.h"
#include "cli/top/help.h"
#include "cli/top/sheet.h"
#include "cli/top/terminal.h"
#include "common/text.h"
#include "common/time_text.h"

#define REFRESH_INTERVAL (2 * SECOND)

enum {
    ESCAPE = 27,
    DELETE = 127,
    SEARCH_MAX = 200,
    FOOT_LINES = 2,
};

struct viewer {
    const struct invocation *invocation;
    struct top_question question;
    struct sheet sheet;
    bool has_writer, is_paused, is_typing;
    int64_t length, next_refresh; /* the length of a live window, and when to read it again */
    struct buffer search;
    struct string_pool kind_names;
    struct sheet_row opened[LEVEL_CALLS]; /* the row of each level that led to the next */
    size_t cursor, first_shown;
    uint64_t followed; /* the row that the cursor stays with; 0 until a key has moved it */
};

static void forget_row(struct sheet_row *row)
{
    free(row->name);
    free(row->selected_as);
    *row = (struct sheet_row){0};
}

static void viewer_cleanup(struct viewer *viewer)
{
    sheet_cleanup(&viewer->sheet);
    vector_free(&viewer->search);
    string_pool_free(&viewer->kind_names);
    for (size_t i = 0; i < COUNT_OF(viewer->opened); i++)
        forget_row(&viewer->opened[i]);
}

static bool is_live(const struct viewer *viewer)
{
    return viewer->has_writer && !viewer->is_paused;
}

static void reload(struct viewer *viewer)
{
    struct top_question *question = &viewer->question;
    int64_t now = clock_now(CLOCK_REALTIME), start = clock_now(CLOCK_MONOTONIC);
    if (is_live(viewer))
        question->window = (struct window){now - viewer->length, now};
    question->search = buffer_text(&viewer->search);
    question->group = viewer->opened[LEVEL_GROUPS].selected_as;
    question->centre = viewer->opened[LEVEL_CODE].key;
    sheet_cleanup(&viewer->sheet);
    sheet_make(&viewer->sheet, viewer->invocation, question, (unsigned)COLS);
    /* A long window must not keep a CPU busy. */
    viewer->next_refresh = start + MAX(REFRESH_INTERVAL, 10 * (clock_now(CLOCK_MONOTONIC) - start));
    const struct sheet_row *rows = viewer->sheet.rows.at;
    size_t count = viewer->sheet.rows.count;
    for (size_t row = 0; row < count && (viewer->cursor >= count || rows[viewer->cursor].key != viewer->followed);
         row++)
        if (viewer->followed && rows[row].key == viewer->followed)
            viewer->cursor = row;
}

static const char *kind_name(const struct viewer *viewer)
{
    return viewer->question.kind ? viewer->question.kind : viewer->invocation->request.query.selection.kind->name;
}

static void append_title(struct buffer *out, const struct viewer *viewer, bool has_end_time)
{
    const struct top_question *question = &viewer->question;
    buffer_printf(out, " fprof  %s", is_live(viewer) ? "live" : "paused");
    if (question->window.since > 0 && question->window.until < INT64_MAX) {
        buffer_put(out, ", ");
        duration_append(out, question->window.until - question->window.since);
        if (has_end_time) {
            buffer_put(out, " to ");
            time_append(out, question->window.until);
        }
    }
    if (strcmp(kind_name(viewer), kinds->name) != 0) {
        buffer_put(out, ", ");
        text_append_plain(out, kind_name(viewer));
    }
    buffer_put(out, question->hides_native ? ", no native frames" : "");
    buffer_put(out, question->shows_all_frames ? ", all frames" : "");
    buffer_put(out, "   by ");
    text_append_plain(out, question->split.name);
    for (enum level level = 0; level < question->level; level++) {
        buffer_put(out, " > ");
        text_append_plain(out, viewer->opened[level].name ? viewer->opened[level].name : "all");
    }
    if (question->level == LEVEL_CODE)
        buffer_put(out, !question->is_tree      ? (question->sort == SORT_SELF ? ", by self" : ", by total")
                        : question->is_inverted ? ", inverted"
                                                : "");
}

/* The time is the first to go if the title is too wide, as the heading below has it too. */
static void draw_title(const struct viewer *viewer)
{
    scoped(vector) struct buffer title = {0};
    append_title(&title, viewer, true);
    if (text_width(buffer_text(&title)) > (size_t)COLS) {
        title.count = 0;
        append_title(&title, viewer, false);
    }
    terminal_draw(0, buffer_text(&title), A_REVERSE | A_BOLD);
}

static void draw_foot(struct viewer *viewer)
{
    static const char *const keys[] = {
        [LEVEL_GROUPS] = "Enter open  a all  / search  g regroup  m kind  p pause  ? help  q quit",
        [LEVEL_CODE] = "Enter calls  Esc back  / search  t tree  o all frames  m kind  ? help  q quit",
        [LEVEL_CALLS] = "Enter follow  Esc back  / search  o all frames  p pause  ? help  q quit",
    };
    scoped(vector) struct buffer line = {0};
    if (viewer->is_typing || viewer->search.count) {
        buffer_put(&line, "/");
        text_append_plain(&line, buffer_text(&viewer->search));
        buffer_put(&line, viewer->is_typing ? "_  " : "  ");
    }
    const char *notes = buffer_text(&viewer->sheet.notes);
    buffer_append(&line, notes, strcspn(notes, "\n"));
    terminal_draw(LINES - 2, buffer_text(&line), A_BOLD);
    terminal_draw(LINES - 1, viewer->is_typing ? "Enter keep  Esc clear" : keys[viewer->question.level], A_REVERSE);
}

static size_t heading_lines(const struct viewer *viewer)
{
    return viewer->sheet.lines.count - viewer->sheet.rows.count;
}

static size_t page_length(const struct viewer *viewer)
{
    return (size_t)MAX(LINES - 1 - FOOT_LINES - (int)heading_lines(viewer), 1);
}

static void draw(struct viewer *viewer)
{
    const struct sheet *sheet = &viewer->sheet;
    size_t heading = heading_lines(viewer), page = page_length(viewer);
    viewer->cursor = MIN(viewer->cursor, MAX(sheet->rows.count, 1) - 1);
    viewer->first_shown = MIN(MAX(viewer->first_shown + page - 1, viewer->cursor) - (page - 1), viewer->cursor);
    erase();
    draw_title(viewer);
    for (size_t line = 0; line < heading; line++)
        terminal_draw(1 + (int)line, sheet->lines.at[line], 0);
    for (size_t row = viewer->first_shown; row < sheet->rows.count && row < viewer->first_shown + page; row++)
        terminal_draw(1 + (int)(heading + row - viewer->first_shown), sheet->lines.at[heading + row],
                      row == viewer->cursor ? A_REVERSE : 0);
    draw_foot(viewer);
    refresh();
}

static void go_to_level(struct viewer *viewer, enum level level, uint64_t followed)
{
    viewer->question.level = level;
    viewer->search.count = viewer->cursor = viewer->first_shown = 0;
    viewer->followed = followed;
}

/* False if it cannot be opened. */
static bool open_row(struct viewer *viewer)
{
    struct sheet_row *row = viewer->cursor < viewer->sheet.rows.count ? &viewer->sheet.rows.at[viewer->cursor] : NULL;
    enum level level = MIN(viewer->question.level, LEVEL_CODE);
    if (!row || !row->key)
        return false;
    if (level == LEVEL_GROUPS && !row->selected_as) {
        viewer->sheet.notes.count = 0;
        buffer_put(&viewer->sheet.notes, "that row is no one group; g groups in another way");
        return false;
    }
    forget_row(&viewer->opened[level]);
    viewer->opened[level] = (struct sheet_row){row->key, take(&row->name), take(&row->selected_as)};
    go_to_level(viewer, level + 1, level == LEVEL_CODE ? row->key : 0);
    return true;
}

static void go_back(struct viewer *viewer)
{
    enum level level = viewer->question.level;
    if (viewer->search.count)
        viewer->search.count = 0;
    else if (level != LEVEL_GROUPS)
        go_to_level(viewer, level - 1, viewer->opened[level - 1].key);
}

static void regroup(const struct invocation *invocation, struct top_question *question)
{
    if (question->level == LEVEL_GROUPS)
        question->split = sheet_next_split(invocation, question);
    else if (question->level == LEVEL_CODE)
        question->grouping = question->grouping[1].name ? question->grouping + 1 : groupings;
}

static void measure_next_kind(struct viewer *viewer)
{
    scoped(vector) struct paths stored = {0};
    stored_kinds_list(&viewer->invocation->request.inputs, &viewer->kind_names, &stored);
    size_t next = 0;
    for (size_t i = 0; i < stored.count; i++)
        next = strcmp(stored.at[i], kind_name(viewer)) ? next : (i + 1) % stored.count;
    if (stored.count)
        viewer->question.kind = stored.at[next];
}

/*
 * Moves the window by `steps` times its length, and multiplies its length by `scale`. A window with an open end first
 * becomes the latest stretch of the data.
 */
static void move_window(struct viewer *viewer, int steps, double scale)
{
    struct window *window = &viewer->question.window, covered = viewer->sheet.covered;
    if (window->since <= 0 || window->until == INT64_MAX) {
        if (covered.since >= covered.until)
            return;
        *window = (struct window){covered.until - viewer->length, covered.until};
        steps = 0;
    }
    int64_t length = window->until - window->since, until = window->until + steps * length;
    viewer->length = MIN(MAX((int64_t)((double)length * scale), SECOND), 365 * DAY);
    *window = (struct window){until - viewer->length, until};
    if (steps)
        viewer->is_paused = until < clock_now(CLOCK_REALTIME);
}

static void move_cursor(struct viewer *viewer, int key)
{
    size_t page = page_length(viewer), *cursor = &viewer->cursor, count = viewer->sheet.rows.count;
    if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE || key == KEY_END)
        *cursor += key == KEY_END ? count : key == KEY_NPAGE ? page : 1;
    else if (key == KEY_UP || key == 'k' || key == KEY_PPAGE || key == KEY_HOME)
        *cursor -= MIN(*cursor, key == KEY_HOME ? count : key == KEY_PPAGE ? page : 1);
    else
        return;
    *cursor = MIN(*cursor, MAX(count, 1) - 1);
    viewer->followed = count ? viewer->sheet.rows.at[*cursor].key : 0;
}

static void type_key(struct viewer *viewer, int key)
{
    struct buffer *search = &viewer->search;
    viewer->is_typing = key != '\n' && key != ESCAPE;
    if (key == ESCAPE) {
        search->count = 0;
    } else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
        while (search->count && (search->at[--search->count] & 0xc0) == 0x80) /* the rest of a UTF-8 character */
            ;
    } else if (key >= ' ' && key <= UINT8_MAX && search->count < SEARCH_MAX) {
        vector_push(search, (uint8_t)key);
    }
}

/* False if the key is not one that changes what is shown of the same rows and time. */
static bool change_view(struct viewer *viewer, int key)
{
    struct top_question *question = &viewer->question;
    switch (key) {
    case 'g':
        regroup(viewer->invocation, question);
        return true;
    case 'm':
        measure_next_kind(viewer);
        return true;
    case 'n':
        question->hides_native = !question->hides_native;
        return true;
    case 'o':
        question->shows_all_frames = !question->shows_all_frames;
        return true;
    case 't':
        question->is_tree = !question->is_tree;
        return true;
    case 'i':
        question->is_inverted = !(question->is_tree && question->is_inverted);
        question->is_tree = true;
        return true;
    case 's':
        question->sort = question->sort == SORT_SELF ? SORT_TOTAL : SORT_SELF;
        question->is_tree = false;
        return true;
    default:
        return false;
    }
}

/* Returns true if the sheet must be made again. */
static bool handle_key(struct viewer *viewer, int key)
{
    struct top_question *question = &viewer->question;
    switch (key) {
    case '\n':
    case KEY_RIGHT:
        return open_row(viewer);
    case ESCAPE:
    case KEY_LEFT:
    case KEY_BACKSPACE:
        go_back(viewer);
        return true;
    case 'a':
        forget_row(&viewer->opened[LEVEL_GROUPS]);
        go_to_level(viewer, LEVEL_CODE, 0);
        return true;
    case '/':
        viewer->is_typing = true;
        return false;
    case '?':
        help_show();
        return true;
    case 'p':
    case ' ':
        viewer->is_paused = !viewer->is_paused;
        if (!viewer->has_writer)
            question->window = viewer->invocation->request.query.selection.window;
        return !viewer->has_writer || is_live(viewer);
    case '[':
    case ']':
        move_window(viewer, key == '[' ? -1 : 1, 1);
        return true;
    case '+':
    case '-':
        move_window(viewer, 0, key == '+' ? 2 : 0.5);
        return true;
    default:
        move_cursor(viewer, key);
        return change_view(viewer, key) || key == KEY_RESIZE;
    }
}

static void interact(struct viewer *viewer)
{
    for (bool is_stale = viewer->question.level != LEVEL_GROUPS; isatty(STDIN_FILENO);) {
        if (is_stale || (is_live(viewer) && clock_now(CLOCK_MONOTONIC) >= viewer->next_refresh))
            reload(viewer);
        draw(viewer);
        timeout(is_live(viewer) ? (int)MAX((viewer->next_refresh - clock_now(CLOCK_MONOTONIC)) / MILLISECOND + 1, 0)
                                : -1);
        int key = getch();
        if (key == 'q' && !viewer->is_typing)
            return;
        is_stale = key != ERR && (viewer->is_typing || handle_key(viewer, key));
        if (is_stale && viewer->is_typing)
            type_key(viewer, key);
    }
}

struct error *viewer_run(const struct invocation *invocation)
{
    const struct request *request = &invocation->request;
    const struct top_options *options = invocation->own;
    const struct split_list *list = &request->query.splits;
    scoped(viewer) struct viewer viewer = {
        .invocation = invocation,
        .question = {list->count ? LEVEL_GROUPS : LEVEL_CODE, list->count ? *list->at : process_split,
                     request->query.grouping, .hides_native = request->query.filters.no_native,
                     .shows_all_frames = request->wants_all_code, .window = request->query.selection.window},
        .has_writer = database_has_writer(*request->inputs.at),
        .is_paused = request->since || request->until,
        .length = options->window_length,
    };
    if (viewer.has_writer && request->since)
        viewer.question.window.until = MIN(viewer.question.window.until, request->now);
    /* A recording of a heap has no CPU time to start with. */
    scoped(vector) struct paths stored = {0};
    stored_kinds_list(&request->inputs, &viewer.kind_names, &stored);
    if (!viewer.has_writer && stored.count && request->query.selection.kind == kinds)
        viewer.question.kind = *stored.at;
    TRY(terminal_open());
    reload(&viewer);
    /* A foreign file may have no processes to list. */
    if (!viewer.sheet.rows.count && !viewer.has_writer)
        viewer.question.level = LEVEL_CODE;
    interact(&viewer);
    terminal_close();
    return NULL;
}
