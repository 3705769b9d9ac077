#include "worker/libraries.h"

#include <inttypes.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "tensor/window.h"

static const unsigned char *segment_bytes(const struct dl_phdr_info *object, const ElfW(Phdr) * segment) {
    return (const unsigned char *)(object->dlpi_addr + segment->p_vaddr); // NOLINT(performance-no-int-to-ptr)
}

static char *build_id_in(const unsigned char *notes, const ElfW(Phdr) * segment) {
    const int64_t alignment = segment->p_align == 8 ? 8 : 4, size = (int64_t)segment->p_memsz;
    ElfW(Nhdr) note;
    for (int64_t at = 0; at + (int64_t)sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        int64_t name = at + (int64_t)sizeof note, body = kb_round_up(name + note.n_namesz, alignment);
        at = kb_round_up(body + note.n_descsz, alignment);
        if (body + note.n_descsz <= size && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
            memcmp(notes + name, "GNU", 4) == 0) {
            kb_text hex;
            FILE *out = kb_text_open(&hex);
            for (int64_t i = 0; i < note.n_descsz; i++) {
                fprintf(out, "%02x", notes[body + i]);
            }
            return kb_text_close(&hex);
        }
    }
    return NULL;
}

static char *build_id(const struct dl_phdr_info *object) {
    char *id = NULL;
    for (int i = 0; i < object->dlpi_phnum && !id; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        id = segment->p_type == PT_NOTE ? build_id_in(segment_bytes(object, segment), segment) : NULL;
    }
    return id;
}

static char *code_hash(const struct dl_phdr_info *object) {
    uint64_t hash = KB_HASH_START;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X)) {
            hash = kb_hash(hash, segment_bytes(object, segment), segment->p_filesz);
        }
    }
    return kb_format("%016" PRIx64, hash);
}

static int add_object(struct dl_phdr_info *object, size_t size, void *list) {
    (void)size;
    /* The program itself has no name here, and the vDSO has no file. */
    char *path = realpath(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe", NULL);
    if (path) {
        char *id = build_id(object), *hash = id ? NULL : code_hash(object);
        cJSON *entry = cJSON_CreateObject();
        kb_json_add_text(entry, "path", path);
        kb_json_add_text(entry, "build_id", id);
        kb_json_add_text(entry, "hash", hash);
        cJSON_AddItemToArray(list, entry);
        free(hash);
        free(id);
        free(path);
    }
    return 0;
}

cJSON *kb_loaded_libraries(void) {
    cJSON *list = cJSON_CreateArray();
    dl_iterate_phdr(add_object, list);
    return list;
}
