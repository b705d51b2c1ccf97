/* fprof-symbolize DATABASE [DEBUG-DIR]...: all of `fprofctl symbolize` but its options. */
#include <elfutils/debuginfod.h>

#include "common/text.h"
#include "daemon/helpers/tools/renaming.h"

#define CLEAR_LINE "\r\033[K"

static debuginfod_client *client;
static struct buffer progress;

/* On a terminal the line is rewritten in place. Elsewhere only the result of each module is printed. */
static void show_progress(const char *more)
{
    if (isatty(STDERR_FILENO))
        fprintf(stderr, CLEAR_LINE "%s%s", buffer_text(&progress), more);
}

static int show_download(debuginfod_client *downloading __attribute__((unused)), long done, long total)
{
    scoped(memory) char *text =
        total > 0 ? xasprintf(": downloading, %ld%%", 100 * done / total) : xstrdup(": asking debuginfod");
    show_progress(text);
    return 0;
}

static int download(const char *build_id)
{
    int fd = debuginfod_find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);
    if (fd < 0 && fd != -ENOENT)
        log_line("debuginfod: %s; check DEBUGINFOD_URLS", strerror(-fd));
    return fd < 0 ? -1 : fd;
}

static struct error *rename_module(const char *database, const struct stored_module *module,
                                   struct debug_sources *sources, size_t *count)
{
    show_progress("");
    scoped(vector) struct buffer renamings = {0};
    scoped(error) struct error *unreadable = find_renamings(module, sources, &renamings, count);
    if (*count)
        TRY(deliver_renamings(database, &renamings));
    scoped(vector) struct buffer result = {0};
    if (*count)
        buffer_printf(&result, "%zu of %zu locations named better", *count, module->names.count);
    else
        text_append_plain(&result, unreadable ? unreadable->message : "nothing new");
    fprintf(stderr, "%s%s: %s\n", isatty(STDERR_FILENO) ? CLEAR_LINE : "", buffer_text(&progress),
            buffer_text(&result));
    return NULL;
}

static struct error *run(const char *database, char **folders)
{
    scoped(stored_modules) struct stored_modules modules = {0};
    scoped(debug_sources) struct debug_sources sources = NO_DEBUG_SOURCES;
    TRY(stored_modules_read(database, &modules));
    if (access(database, W_OK))
        return error_new("cannot write to %s: %s; use sudo", database, strerror(errno));
    for (; *folders; folders++)
        TRY(debug_sources_add_folder(&sources, *folders));
    sources.download = client ? download : NULL;
    size_t locations = 0, improved = 0;
    for (size_t i = 0; i < modules.all.count; i++) {
        progress.count = 0;
        buffer_printf(&progress, "[%zu/%zu] ", i + 1, modules.all.count);
        text_append_plain(&progress, modules.all.at[i].module.name);
        size_t count = 0;
        TRY(rename_module(database, &modules.all.at[i], &sources, &count));
        locations += count;
        improved += count > 0;
    }
    printf("%zu %s in %zu %s named better.%s\n", locations, locations == 1 ? "location" : "locations", improved,
           improved == 1 ? "module" : "modules",
           locations || client ? "" : " Install a debug package, give --debug-dir, or set DEBUGINFOD_URLS.");
    return NULL;
}

int main(int argc, char **argv)
{
    program_invocation_short_name = "fprofctl";
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    client = servers && *servers ? debuginfod_begin() : NULL;
    if (client)
        debuginfod_set_progressfn(client, show_download);
    int status =
        error_report(argc < 2 ? error_new("this program is run by `fprofctl symbolize`") : run(argv[1], argv + 2));
    if (client)
        debuginfod_end(client);
    return status;
}
