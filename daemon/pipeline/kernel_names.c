#include "daemon/pipeline/kernel_names.h"

#include "common/hash.h"
#include "common/text.h"
#include "daemon/capture/requirements.h"
#include "daemon/capture/sampler_kallsyms.h"

enum {
    OFFSET_BITS = 20,
    FIXED_MAX = 1 << 16,
    KPTR_HIDDEN_FROM_ALL = 2
};

void kernel_names_start(struct kernel_names *names, struct sampler *sampler, struct store_writer *store)
{
    *names = (struct kernel_names){.sampler = sampler, .store = store};
    uname(&names->system);
}

void kernel_names_refresh(struct kernel_names *names)
{
    names->are_hidden = kernel_setting("kptr_restrict", 0) >= KPTR_HIDDEN_FROM_ALL;
    id_map_clear(&names->loadable);
    if (names->fixed.count > FIXED_MAX)
        id_map_clear(&names->fixed);
}

void kernel_names_forget(struct kernel_names *names)
{
    id_map_free(&names->fixed);
    id_map_free(&names->loadable);
}

/* `text` is `symbol+0x10/0x50`, and then perhaps ` [module]`. */
static uint32_t store_symbol(struct kernel_names *names, char *text, char *plus)
{
    const char *bracket = strchr(plus, '[');
    uint64_t build = hash_string(names->system.version, 0);
    uint32_t module = store_add_module(names->store, &(struct module){ORIGIN_KERNEL, bracket ? bracket : KERNEL_MODULE,
                                                                      names->system.release, "", build, ""});
    *plus = 0;
    uint64_t offset = hash_string(text, 0) << OFFSET_BITS | strtoul(plus + 1, NULL, 16) % (1 << OFFSET_BITS);
    text[strcspn(text + 1, ".") + 1] = 0; /* `.cold` and `.isra.0` are parts of their function */
    return store_add_plain_location(names->store, module, offset, text);
}

uint32_t kernel_location(struct kernel_names *names, u64 frame, bool is_return_address)
{
    if (names->are_hidden)
        return store_add_placeholder(names->store, ORIGIN_KERNEL, KERNEL_MODULE, KERNEL_MODULE);
    u64 address = kernel_frame_address(frame) - is_return_address;
    uint32_t id = id_map_get(&names->fixed, address);
    if (id || (id = id_map_get(&names->loadable, frame - is_return_address)))
        return id;

    bool has_changed = false;
    const char *found = sampler_kernel_name(names->sampler, frame, is_return_address, &has_changed);
    /*
     * This is the padding before a function. So the frame was no return address, but an interrupted first instruction.
     */
    if (text_starts_with(found, "__pfx_"))
        found = sampler_kernel_name(names->sampler, frame, 0, &has_changed);
    scoped(memory) char *text = xstrdup(found);
    char *plus = strchr(text, '+');
    bool is_fixed = plus && !strchr(plus, '[') && !text_starts_with(text, "bpf_");
    if (is_fixed)
        sampler_note_kernel_image(names->sampler, address);
    id = plus && plus > text && (is_fixed || !has_changed)
             ? store_symbol(names, text, plus)
             : store_add_placeholder(names->store, ORIGIN_KERNEL, KERNEL_MODULE, UNKNOWN_FUNCTION);
    if (id)
        id_map_set(is_fixed ? &names->fixed : &names->loadable, is_fixed ? address : frame - is_return_address, id);
    return id;
}
