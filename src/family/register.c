#include "family/register.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "base/code.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/words.h"
#include "family/calls.h"
#include "family/rules.h"
#include "registry.h"
#include "spec/keys.h"
#include "spec/shipped.h"

#define REFUSE(...) KB_FAIL(error, KB_EXIT_USAGE, __VA_ARGS__)
#define END_OF(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
#define TOO_NEW "it uses a part of kbench/family.h that is newer than this kbench"

static const char *machine_name(unsigned machine) {
    return machine == EM_X86_64 ? "x86-64" : machine == EM_AARCH64 ? "AArch64" : "another architecture";
}

/* The dynamic linker passes over such a file, and then says that there is none. */
static bool refuse_foreign(const char *library, kb_error *error) {
#if defined(__x86_64__)
    const unsigned own = EM_X86_64;
#else
    const unsigned own = EM_AARCH64;
#endif
    Elf64_Ehdr header;
    FILE *file = strchr(library, '/') ? fopen(library, "rbe") : NULL;
    const bool foreign = file && fread(&header, sizeof header, 1, file) == 1 &&
                         memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine != own;
    if (file) {
        fclose(file);
    }
    if (foreign) {
        kb_error_set(error, KB_EXIT_USAGE, "it is built for %s, and the kbench that loads it for %s",
                     machine_name(header.e_machine), machine_name(own));
    }
    return foreign;
}

void *kb_library_open(const char *library, kb_error *error) {
    /* RTLD_NOW names a missing symbol here, not in the middle of a call. */
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle && !refuse_foreign(library, error)) {
        const char *cause = dlerror();
        size_t length = strlen(library);
        bool repeats_name = strncmp(cause, library, length) == 0 && strncmp(cause + length, ": ", 2) == 0;
        kb_error_set(error, KB_EXIT_USAGE, "%s", repeats_name ? cause + length + 2 : cause);
    }
    return handle;
}

void *kb_library_symbol(void *handle, const char *name) {
    void *symbol = dlsym(handle, name);
    const struct link_map *own = NULL;
    const char *home = symbol ? kb_code_at((uintptr_t)symbol).path : NULL;
    return home && dlinfo(handle, RTLD_DI_LINKMAP, (void *)&own) == 0 && strcmp(home, own->l_name) == 0
               ? symbol
               : NULL;
}

/* Members that the plugin's header lacked stay zero. False if it sets one that this build lacks. */
static bool read_struct(void *ours, size_t our_size, const void *theirs, size_t their_size) {
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    return kb_zero_from(theirs, our_size, their_size);
}

static bool is_free_name(const char *name, kb_error *error) {
    const kb_family *holder = kb_family_named(name);
    if (holder) {
        const kb_plugin_family *plugin_family = kb_plugin_family_of(holder);
        return REFUSE("that name is taken by %s%s",
                      plugin_family ? plugin_family->library : "a built-in family",
                      plugin_family ? "; `kbench ab` compares two builds of one family" : "");
    }
    for (const kb_shipped_config *config = kb_shipped_configs; config->name; config++) {
        if (kb_word_is(name, config->name)) {
            return REFUSE("that name is taken by a shipped config");
        }
    }
    return true;
}

static bool read_fields(kb_plugin_family *plugin_family, kb_error *error) {
    kb_family *family = &plugin_family->family;
    const size_t size = plugin_family->sizes.field_size;
    if (family->field_count < 0 || family->field_count > KB_MAX_FIELDS) {
        return REFUSE("its field_count is %d, and the limit is %d", family->field_count, KB_MAX_FIELDS);
    }
    if (!family->fields != !family->field_count) {
        return REFUSE("fields and field_count go together");
    }
    for (size_t i = 0; i < (size_t)family->field_count; i++) {
        if (!read_struct(&plugin_family->fields[i], sizeof(kb_field), (const char *)family->fields + i * size,
                         size)) {
            return REFUSE(TOO_NEW);
        }
        kb_field_complete(&plugin_family->fields[i]);
    }
    family->fields = plugin_family->fields;
    family->summary = family->summary ? family->summary : "a plugin's family";
    return true;
}

/* `origin` has all but the family. */
static bool adopt(const kb_plugin_family *origin, const kb_family *theirs, kb_error *error) {
    kb_plugin_family *plugin_family = kb_resized(origin, 1, sizeof *plugin_family, sizeof *plugin_family, 1);
    const bool known =
        read_struct(&plugin_family->family, sizeof(kb_family), theirs, plugin_family->sizes.family_size);
    if (!(known || REFUSE(TOO_NEW)) || !is_free_name(theirs->name, error) ||
        !read_fields(plugin_family, error) || !kb_family_is_sound(&plugin_family->family, error)) {
        kb_error_prefix(error, "family %s", theirs->name);
        free(plugin_family);
        return false;
    }
    plugin_family->library = kb_copy(origin->library);
    plugin_family->argument = kb_copy(origin->argument);
    kb_family_add(plugin_family);
    return true;
}

static bool read_list(const kb_family_list *list, kb_family_list *sizes, kb_error *error) {
    if (!list) {
        return REFUSE("its " KB_FAMILIES_SYMBOL " returned NULL");
    }
    if (list->abi_version != KB_ABI_VERSION) {
        return REFUSE("its families were built for plugin ABI version %u, and this kbench has version %d",
                      list->abi_version, KB_ABI_VERSION);
    }
    /* Each ends as it did in the first header. */
    if (list->list_size < offsetof(kb_family_list, families) + sizeof(void *) ||
        list->family_size < END_OF(kb_family, features) || list->field_size < END_OF(kb_field, infer) ||
        list->tensor_size < END_OF(kb_tensor, most) || list->expected_size < END_OF(kb_expected, exact) ||
        list->work_size < END_OF(kb_work, reserved) || list->fill_job_size < END_OF(kb_fill_job, harness) ||
        list->reference_job_size < END_OF(kb_reference_job, reserved)) {
        return REFUSE("a size in its kb_family_list is too small; use KB_FAMILIES");
    }
    if (!read_struct(sizes, sizeof *sizes, list, list->list_size)) {
        return REFUSE(TOO_NEW);
    }
    return (list->family_count && list->families) || REFUSE("it registers no family");
}

static bool is_registered(const kb_family_list *list) {
    for (int i = kb_builtin_count(); i < kb_family_count(); i++) {
        if (kb_plugin_family_of(kb_family_at(i))->sizes.families == list->families) {
            return true;
        }
    }
    return false;
}

bool kb_register_families(void *handle, const char *library, const char *argument, const char *only,
                          kb_error *error) {
    void *entry = kb_library_symbol(handle, KB_FAMILIES_SYMBOL);
    const kb_family_list *(*list_families)(void) = NULL;
    memcpy(&list_families, &entry, sizeof entry);
    kb_plugin_family origin = {.library = library, .argument = argument};
    if (!entry) {
        return true;
    }
    if (!read_list(list_families(), &origin.sizes, error)) {
        return false;
    }
    const size_t count = !only && is_registered(&origin.sizes) ? 0 : origin.sizes.family_count;
    for (size_t i = 0; i < count; i++) {
        const kb_family *family =
            (const void *)((const char *)origin.sizes.families + i * origin.sizes.family_size);
        if (!kb_is_identifier(family->name)) {
            return REFUSE("\"%.80s\" can't name a family: a name must be " KB_IDENTIFIER_RULE,
                          family->name ? family->name : "");
        }
        if ((!only || strcmp(family->name, only) == 0) && !adopt(&origin, family, error)) {
            return false;
        }
    }
    return true;
}
