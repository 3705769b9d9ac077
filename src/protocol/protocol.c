#include "protocol/protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/json.h"
#include "base/memory.h"
#include "family/registry.h"
#include "kbench/dtype.h"

enum {
    READ_SIZE = 4096
};

const char *const kb_answer_names[KB_ANSWER_COUNT] = {"ok", "skip", "failed", "error"};

bool kb_channel_send(const kb_channel *channel, const cJSON *message) {
    char *line = kb_must(cJSON_PrintBuffered(message, 1000, false));
    size_t length = strlen(line), sent = 0;
    line[length++] = '\n';
    while (sent < length) {
        ssize_t count = send(channel->fd, line + sent, length - sent, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) {
            break;
        }
        sent += count > 0 ? (size_t)count : 0;
    }
    free(line);
    return sent == length;
}

bool kb_channel_read(kb_channel *channel) {
    if (channel->capacity - channel->used < READ_SIZE) {
        channel->capacity = 2 * channel->capacity + READ_SIZE;
        channel->buffer = kb_must(realloc(channel->buffer, channel->capacity));
    }
    ssize_t count = read(channel->fd, channel->buffer + channel->used, channel->capacity - channel->used);
    channel->used += count > 0 ? (size_t)count : 0;
    return count > 0 || (count < 0 && errno == EINTR);
}

bool kb_channel_take(kb_channel *channel, cJSON **message) {
    const char *end = channel->used ? memchr(channel->buffer, '\n', channel->used) : NULL;
    if (!end) {
        return false;
    }
    size_t length = (size_t)(end - channel->buffer) + 1;
    *message = cJSON_ParseWithLength(channel->buffer, length);
    channel->used -= length;
    memmove(channel->buffer, channel->buffer + length, channel->used);
    return true;
}

void kb_channel_close(kb_channel *channel) {
    close(channel->fd);
    free(channel->buffer);
    *channel = (kb_channel){.fd = -1};
}

bool kb_is_variant_name(const char *name, kb_error *error) {
    enum {
        LONGEST = 100
    };
    if (!name || !*name) {
        return KB_FAIL(error, KB_EXIT_USAGE, "a variant has no name");
    }
    if (name[strspn(name, KB_NAME_CHARACTERS)] || strlen(name) > LONGEST) {
        return KB_FAIL(error, KB_EXIT_USAGE,
                       "\"%s\" can't name a variant: use up to %d letters, digits and _ . + -", name,
                       LONGEST);
    }
    if (strcmp(name, "best") == 0) {
        return KB_FAIL(error, KB_EXIT_USAGE, "\"best\" can't name a variant: --variant gives it a meaning");
    }
    return true;
}

void kb_request_families(cJSON *request, bool only_own) {
    if (only_own) {
        cJSON_AddTrueToObject(request, "only_families");
    } else if (kb_family_count() > kb_builtin_count()) {
        cJSON *lenders = cJSON_AddObjectToObject(request, "families");
        for (int i = kb_builtin_count(); i < kb_family_count(); i++) {
            cJSON_AddStringToObject(lenders, kb_family_at(i)->name,
                                    kb_plugin_family_of(kb_family_at(i))->library);
        }
    }
}

bool kb_knows_members(const cJSON *object, const char *known, kb_error *error) {
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, object) {
        const char *name = member->string ? member->string : "";
        const char *at = *name ? strstr(known, name) : NULL;
        while (at && (at == known || at[-1] != ' ' || at[strlen(name)] != ' ')) {
            at = strstr(at + 1, name);
        }
        if (!at) {
            return KB_FAIL(error, KB_EXIT_USAGE, "this build doesn't know the request's \"%s\"", name);
        }
    }
    return true;
}

static void add_wholes(cJSON *object, const char *key, const int64_t *values, int count) {
    cJSON *array = cJSON_AddArrayToObject(object, key);
    for (int i = 0; i < count; i++) {
        cJSON_AddItemToArray(array, kb_json_from_whole(values[i]));
    }
}

cJSON *kb_tensor_to_json(const kb_tensor *tensor, const kb_window *window) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "name", tensor->name);
    cJSON_AddStringToObject(json, "type", kb_dtype_name(tensor->type));
    cJSON_AddBoolToObject(json, "written", (tensor->access & KB_WRITE) != 0);
    add_wholes(json, "shape", tensor->shape, tensor->rank);
    add_wholes(json, "strides", tensor->strides, tensor->rank);
    kb_json_add_whole(json, "offset", window->offset);
    kb_json_add_whole(json, "before", window->before);
    kb_json_add_whole(json, "after", window->after);
    if (window->filler) {
        kb_json_add_whole(json, "filler", window->filler);
    }
    if (window->refresh_sets) {
        kb_json_add_whole(json, "refresh_offset", window->refresh_offset);
        kb_json_add_whole(json, "refresh_sets", window->refresh_sets);
    }
    return json;
}

/* The count, or -1 for anything but a short list of sizes. */
static int read_wholes(const cJSON *object, const char *key, int64_t *values) {
    const cJSON *array = kb_json_get(object, key), *item = NULL;
    int count = 0;
    cJSON_ArrayForEach (item, array) {
        if (count == KB_MAX_RANK || (values[count++] = kb_json_item_whole(item, -1)) < 0) {
            return -1;
        }
    }
    return cJSON_IsArray(array) ? count : -1;
}

bool kb_tensor_from_json(const cJSON *json, kb_tensor *tensor, kb_window *window, kb_error *error) {
    *tensor = (kb_tensor){.name = kb_json_string(json, "name", ""),
                          .access = kb_json_flag(json, "written") ? KB_READ_WRITE : KB_READ};
    tensor->rank = read_wholes(json, "shape", tensor->shape);
    if (tensor->rank < 0 || read_wholes(json, "strides", tensor->strides) != tensor->rank ||
        !kb_dtype_from_name(kb_json_string(json, "type", ""), &tensor->type)) {
        return KB_FAIL(error, KB_EXIT_USAGE, "this build doesn't know the type or shape of tensor %s",
                       tensor->name);
    }
    if (!kb_knows_members(
            json, " name type written shape strides offset before after refresh_offset refresh_sets filler ",
            error)) {
        return false;
    }
    *window = (kb_window){
        .runs = kb_runs_of(tensor),
        .offset = kb_json_whole(json, "offset", 0),
        .before = kb_json_whole(json, "before", 0),
        .after = kb_json_whole(json, "after", 0),
        .refresh_offset = kb_json_whole(json, "refresh_offset", 0),
        .refresh_sets = kb_json_whole(json, "refresh_sets", 0),
        .filler = kb_json_whole(json, "filler", 0),
    };
    return true;
}
