#include "machine/host.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/words.h"
#include "kbench/random.h"

enum {
    MACHINE_ID_DIGITS = 32
};

/* The numbers are those of Linux's arch/arm64/include/asm/cputype.h. */
static const struct {
    unsigned implementer;
    const char *name;
} arm_vendors[] = {
    {0x41, "Arm"},    {0x42, "Broadcom"}, {0x43, "Cavium"}, {0x46, "Fujitsu"},   {0x48, "HiSilicon"},
    {0x4e, "NVIDIA"}, {0x51, "Qualcomm"}, {0x61, "Apple"},  {0x6d, "Microsoft"}, {0xc0, "Ampere"},
};

static const struct {
    unsigned implementer, part;
    const char *name;
} arm_cores[] = {
    {0x41, 0xd03, "Cortex-A53"},  {0x41, 0xd05, "Cortex-A55"},  {0x41, 0xd07, "Cortex-A57"},
    {0x41, 0xd08, "Cortex-A72"},  {0x41, 0xd0b, "Cortex-A76"},  {0x41, 0xd0c, "Neoverse N1"},
    {0x41, 0xd40, "Neoverse V1"}, {0x41, 0xd41, "Cortex-A78"},  {0x41, 0xd49, "Neoverse N2"},
    {0x41, 0xd4f, "Neoverse V2"}, {0x41, 0xd84, "Neoverse V3"}, {0x41, 0xd8e, "Neoverse N3"},
    {0x46, 0x001, "A64FX"},       {0xc0, 0xac3, "AmpereOne"},
};

void kb_identify_arm(kb_host *host, uint32_t midr) {
    const unsigned implementer = midr >> 24, part = midr >> 4 & 0xfff;
    snprintf(host->vendor, sizeof host->vendor, "implementer 0x%02x", implementer);
    for (size_t i = 0; i < KB_COUNT(arm_vendors); i++) {
        if (arm_vendors[i].implementer == implementer) {
            snprintf(host->vendor, sizeof host->vendor, "%s", arm_vendors[i].name);
        }
    }
    snprintf(host->cpu, sizeof host->cpu, "%s part 0x%03x", host->vendor, part);
    for (size_t i = 0; i < KB_COUNT(arm_cores); i++) {
        if (arm_cores[i].implementer == implementer && arm_cores[i].part == part) {
            snprintf(host->cpu, sizeof host->cpu, "%s %s", host->vendor, arm_cores[i].name);
        }
    }
}

/* A cloud's brand string may be no more than "Xeon Processor", and libcpuid guesses at CPUs newer than
 * itself. The numbers are those of Linux's arch/x86/include/asm/intel-family.h and arch/x86/kernel/cpu/amd.c.
 * The first row that fits counts. */
static const struct {
    int family, first_model, last_model, least_stepping;
    const char *name;
} x86_cores[] = {
    {6, 0x3c, 0x3c, 0, "Haswell"},       {6, 0x3f, 0x3f, 0, "Haswell"},
    {6, 0x4f, 0x4f, 0, "Broadwell"},     {6, 0x55, 0x55, 10, "Cooper Lake"},
    {6, 0x55, 0x55, 5, "Cascade Lake"},  {6, 0x55, 0x55, 0, "Skylake"},
    {6, 0x6a, 0x6c, 0, "Ice Lake"},      {6, 0x7d, 0x7e, 0, "Ice Lake"},
    {6, 0x8c, 0x8d, 0, "Tiger Lake"},    {6, 0x8f, 0x8f, 0, "Sapphire Rapids"},
    {6, 0x97, 0x97, 0, "Alder Lake"},    {6, 0x9a, 0x9a, 0, "Alder Lake"},
    {6, 0xaa, 0xac, 0, "Meteor Lake"},   {6, 0xad, 0xae, 0, "Granite Rapids"},
    {6, 0xaf, 0xaf, 0, "Sierra Forest"}, {6, 0xb7, 0xba, 0, "Raptor Lake"},
    {6, 0xbd, 0xbd, 0, "Lunar Lake"},    {6, 0xbf, 0xbf, 0, "Raptor Lake"},
    {6, 0xc5, 0xc6, 0, "Arrow Lake"},    {6, 0xcf, 0xcf, 0, "Emerald Rapids"},
    {0x17, 0x00, 0x2f, 0, "Zen"},        {0x17, 0x50, 0x5f, 0, "Zen"},
    {0x17, 0x30, 0xaf, 0, "Zen 2"},      {0x19, 0x00, 0x0f, 0, "Zen 3"},
    {0x19, 0x20, 0x5f, 0, "Zen 3"},      {0x19, 0x10, 0xaf, 0, "Zen 4"},
    {0x1a, 0x00, 0x4f, 0, "Zen 5"},      {0x1a, 0x60, 0x7f, 0, "Zen 5"},
};

void kb_identify_x86(kb_host *host, int family, int model, int stepping) {
    snprintf(host->generation, sizeof host->generation, "family %d, model %d", family, model);
    for (size_t i = KB_COUNT(x86_cores); i-- > 0;) {
        if (x86_cores[i].family == family && x86_cores[i].first_model <= model &&
            model <= x86_cores[i].last_model && x86_cores[i].least_stepping <= stepping) {
            snprintf(host->generation, sizeof host->generation, "%s", x86_cores[i].name);
        }
    }
}

#if defined(__x86_64__)
#include <libcpuid/libcpuid.h>

static void copy_trimmed(char *to, size_t size, const char *text) {
    const kb_span trimmed = kb_trim(text);
    snprintf(to, size, "%.*s", trimmed.length, trimmed.start);
}

/* A sandbox may have no caches in its sysfs. */
static void set_if_unknown(int64_t *bytes, int32_t kibibytes) {
    if (*bytes == 0 && kibibytes > 0) {
        *bytes = (int64_t)kibibytes * 1024;
    }
}

static void identify_cpu(kb_host *host) {
    struct cpu_raw_data_t raw = {0};
    struct cpu_id_t id = {0};
    cpuid_set_warn_function(NULL);
    if (cpuid_get_raw_data(&raw) != 0 || cpu_identify(&raw, &id) != 0) {
        return;
    }
    copy_trimmed(host->vendor, sizeof host->vendor, id.vendor_str);
    copy_trimmed(host->cpu, sizeof host->cpu, id.brand_str[0] ? id.brand_str : id.vendor_str);
    kb_identify_x86(host, id.ext_family, id.ext_model, id.stepping);
    set_if_unknown(&host->l1d_bytes, id.l1_data_cache);
    set_if_unknown(&host->l2_bytes, id.l2_cache);
    set_if_unknown(&host->l3_bytes, id.l3_cache);
}

#else
#include <sys/auxv.h>

static void identify_cpu(kb_host *host) {
    /* The register describes whichever core runs this; sysfs has the one that kernels get first. */
    char *folder = kb_format("/sys/devices/system/cpu/cpu%d", host->cpus[0]);
    uint64_t midr = (uint64_t)kb_sysfile_number(folder, "regs/identification/midr_el1", "", 0);
    free(folder);
    if (midr == 0 && (getauxval(AT_HWCAP) & HWCAP_CPUID)) {
        __asm__ volatile("mrs %0, midr_el1" : "=r"(midr));
    }
    if (midr != 0) {
        kb_identify_arm(host, (uint32_t)midr);
    }
}
#endif

void kb_host_probe(kb_host *host) {
    const kb_cpu_list allowed = kb_cpus_allowed();
    *host = (kb_host){.root = "",
                      .cpu = "unknown CPU",
                      .vendor = "unknown",
                      .cpus = allowed.items,
                      .cpu_count = allowed.count};
    kb_host_read_topology(host);
    const int quota = kb_quota_threads(host->root);
    host->all_threads = quota < host->core_count ? quota : host->core_count;
    host->available_bytes = kb_quota_available_bytes(host->root);
    identify_cpu(host);
}

void kb_host_free(kb_host *host) {
    free(host->places);
    free(host->cpus);
    *host = (kb_host){0};
}

static void add_system(cJSON *json) {
    struct utsname names;
    if (uname(&names) == 0) {
        char *os = kb_format("%s %s", names.sysname, names.release);
        kb_json_add_text(json, "arch", names.machine);
        kb_json_add_text(json, "os", os);
        free(os);
    }
}

/* Host names are easy to guess, so a number that only this machine knows goes into the hash. The name still
 * counts, since a cluster's nodes may boot from one image. */
static char *default_label(void) {
    char name[256] = "", *secret = kb_sysfile_text("/etc", "machine-id", "");
    if (!secret || strlen(secret) != MACHINE_ID_DIGITS) {
        free(secret);
        secret = kb_sysfile_text("/proc/sys/kernel/random", "boot_id", "");
    }
    gethostname(name, sizeof name - 1);
    const uint64_t salt = kb_hash(KB_HASH_START, secret, secret ? strlen(secret) : 0);
    free(secret);
    return kb_format("host-%08x", (unsigned)kb_random_at(kb_hash(salt, name, strlen(name)), 0));
}

cJSON *kb_host_json(const kb_host *host) {
    cJSON *json = kb_must(cJSON_CreateObject());
    char *label = default_label();
    kb_json_add_text(json, "label", label);
    free(label);
    kb_json_add_text(json, "cpu", host->cpu);
    kb_json_add_text(json, "generation", *host->generation ? host->generation : NULL);
    kb_json_add_text(json, "vendor", host->vendor);
    add_system(json);
    cJSON_AddNumberToObject(json, "cores", host->core_count);
    cJSON_AddNumberToObject(json, "all_threads", host->all_threads);
    cJSON_AddItemToObject(json, "allowed_cpus", cJSON_CreateIntArray(host->cpus, host->cpu_count));
    cJSON_AddNumberToObject(json, "l1d_bytes", (double)host->l1d_bytes);
    cJSON_AddNumberToObject(json, "l2_bytes", (double)host->l2_bytes);
    cJSON_AddNumberToObject(json, "l3_bytes", (double)host->l3_bytes);
    cJSON_AddNumberToObject(json, "available_bytes", (double)host->available_bytes);
    return json;
}
