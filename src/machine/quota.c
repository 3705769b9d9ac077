/* How much CPU time and memory this process can get, within its cgroups. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/files.h"
#include "base/text.h"
#include "kbench/sizes.h"
#include "machine/host.h"

/* What one cgroup's folder allows, or INT64_MAX. */
typedef int64_t limit_reader(const char *folder);

static int64_t milli_cpus(int64_t quota, int64_t period) {
    return quota > 0 && quota < INT64_MAX / 1000 && period > 0 ? quota * 1000 / period : INT64_MAX;
}

static int64_t cpus_v1(const char *folder) {
    return milli_cpus(kb_sysfile_number(folder, "cpu.cfs_quota_us", "", 0),
                      kb_sysfile_number(folder, "cpu.cfs_period_us", "", 0));
}

static int64_t cpus_v2(const char *folder) {
    char *text = kb_sysfile_text(folder, "cpu.max", ""), *rest = NULL;
    if (!text) {
        return INT64_MAX;
    }
    const int64_t quota = strtoll(text, &rest, 10); /* "max" reads as 0 */
    const int64_t period = strtoll(rest, NULL, 10);
    free(text);
    return milli_cpus(quota, period);
}

/* Negated, so that the tightest is the largest. Both versions have this line. */
static int64_t negated_throttles(const char *folder) {
    return -kb_sysfile_number(folder, "cpu.stat", "nr_throttled", 0);
}

/* The page cache counts as used, but the kernel gives it up on demand. */
static int64_t headroom(int64_t limit, int64_t used, int64_t page_cache) {
    return limit - kb_min(limit, used - kb_min(used, page_cache));
}

static int64_t memory_v1(const char *folder) {
    return headroom(kb_sysfile_number(folder, "memory.limit_in_bytes", "", INT64_MAX),
                    kb_sysfile_number(folder, "memory.usage_in_bytes", "", 0),
                    kb_sysfile_number(folder, "memory.stat", "total_inactive_file", 0) +
                        kb_sysfile_number(folder, "memory.stat", "total_active_file", 0));
}

static int64_t memory_v2(const char *folder) {
    return headroom(kb_min(kb_sysfile_number(folder, "memory.max", "", INT64_MAX),
                           kb_sysfile_number(folder, "memory.high", "", INT64_MAX)),
                    kb_sysfile_number(folder, "memory.current", "", 0),
                    kb_sysfile_number(folder, "memory.stat", "inactive_file", 0) +
                        kb_sysfile_number(folder, "memory.stat", "active_file", 0));
}

/* Every ancestor's limit binds too. A container often mounts its own group as the top, so that `group` names
 * no folder; the walk ends at that top all the same. */
static int64_t tightest(const char *root, const char *mount, char *group, limit_reader *read_limit) {
    int64_t limit = INT64_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        char *folder = kb_format("%s/sys/fs/cgroup/%s%s", root, mount, group);
        limit = kb_min(limit, read_limit(folder));
        free(folder);
    }
    return limit;
}

static bool lists_controller(const char *controllers, const char *controller) {
    kb_strings names = {0};
    kb_strings_split(&names, controllers, ",");
    const bool listed = kb_strings_contain(&names, controller);
    kb_strings_free(&names);
    return listed;
}

/* Lines are "ID:CONTROLLERS:GROUP", with no controllers for version 2. */
static int64_t cgroup_limit(const char *root, const char *controller, limit_reader *v1, limit_reader *v2) {
    char *path = kb_format("%s/proc/self/cgroup", root), *line = NULL;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file) {
        return INT64_MAX;
    }
    int64_t limit = INT64_MAX;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) >= 0) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");
        if (group && *controllers == '\0') {
            limit = kb_min(limit, tightest(root, "", group, v2));
        } else if (group && lists_controller(controllers, controller)) {
            limit = kb_min(limit, tightest(root, controller, group, v1));
        }
    }
    free(line);
    fclose(file);
    return limit;
}

double kb_quota_cpus(const char *root) {
    const int64_t thousandths = cgroup_limit(root, "cpu", cpus_v1, cpus_v2);
    return thousandths == INT64_MAX ? INFINITY : (double)thousandths / 1000;
}

int kb_quota_threads(const char *root) {
    return (int)fmax(1, fmin(kb_quota_cpus(root), INT_MAX));
}

int64_t kb_quota_throttles(const char *root) {
    return -kb_min(0, cgroup_limit(root, "cpu", negated_throttles, negated_throttles));
}

static int64_t system_available_bytes(const char *root) {
    const int64_t kibibytes = kb_sysfile_number(root, "proc/meminfo", "MemAvailable", -1);
    if (kibibytes >= 0) {
        return kibibytes * 1024;
    }
    struct sysinfo memory = {0};
    return sysinfo(&memory) == 0 ? (int64_t)((memory.freeram + memory.bufferram) * memory.mem_unit) : 0;
}

int64_t kb_quota_available_bytes(const char *root) {
    return kb_min(system_available_bytes(root), cgroup_limit(root, "memory", memory_v1, memory_v2));
}
