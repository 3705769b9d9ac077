#include "machine/sysfile.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static char *find_line(FILE *file, const char *key) {
    const size_t key_length = strlen(key);
    char *line = NULL, *found = NULL;
    size_t capacity = 0;
    while (!found && getline(&line, &capacity, file) >= 0) {
        if (strncmp(line, key, key_length) != 0) {
            continue;
        }
        const size_t gap = strspn(line + key_length, " \t:");
        if (gap > 0 || key_length == 0) {
            line[strcspn(line, "\n")] = '\0';
            found = kb_copy(line + key_length + gap);
        }
    }
    free(line);
    return found;
}

char *kb_sysfile_text(const char *folder, const char *name, const char *key) {
    char *path = kb_format("%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file) {
        return NULL;
    }
    char *text = find_line(file, key);
    fclose(file);
    return text;
}

int64_t kb_sysfile_number(const char *folder, const char *name, const char *key, int64_t fallback) {
    char *text = kb_sysfile_text(folder, name, key), *end = NULL;
    if (!text) {
        return fallback;
    }
    const int64_t number = strtoll(text, &end, 0);
    const bool parsed = end != text;
    free(text);
    return parsed ? number : fallback;
}

bool kb_cpu_list_contains(const char *list, int cpu) {
    while (list) {
        char *end = NULL;
        const long first = strtol(list, &end, 10);
        if (end == list) {
            return false;
        }
        const long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        if (first <= cpu && cpu <= last) {
            return true;
        }
        list = *end == ',' ? end + 1 : NULL;
    }
    return false;
}

char *kb_cpu_list_text(kb_cpu_list cpus) {
    kb_text text;
    FILE *out = kb_text_open(&text);
    for (int first = 0, last = 0; first < cpus.count; first = ++last) {
        while (last + 1 < cpus.count && cpus.items[last + 1] == cpus.items[last] + 1) {
            last++;
        }
        fprintf(out, "%s%d", first ? "," : "", cpus.items[first]);
        if (last > first) {
            fprintf(out, "-%d", cpus.items[last]);
        }
    }
    return kb_text_close(&text);
}
