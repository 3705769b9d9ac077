/* Topology and quotas, of machines that these tests make up. */
#include <limits.h>

#include "fake_root.h"

static void assert_order(const char *root, fake_machine machine, const char *allowed, const char *expected,
                         int cores) {
    kb_host host = fake_host(root, machine, allowed);
    char order[11] = "";
    for (int i = 0; i < host.cpu_count; i++) {
        order[i] = (char)('0' + host.cpus[i]);
    }
    assert_string_equal(order, expected);
    assert_int_equal(host.core_count, cores);
    kb_host_free(&host);
}

static const fake_machine three_cores = {.layout = "core:3 pu:2"};

static void siblings_come_last(void **root) {
    assert_order(*root, three_cores, "012345", "024135", 3);
    assert_order(*root, three_cores, "1235", "1253", 3);
    assert_order(*root, three_cores, "45", "45", 1);
}

static void packages_and_caches_stay_together(void **root) {
    const fake_machine machine = {.layout = "package:2 l3:2 core:2 pu:1(indexes=0,4,2,6,1,5,3,7)"};
    assert_order(*root, machine, "01234567", "04261537", 8);
}

static void numa_nodes_stay_together(void **root) {
    assert_order(*root, (fake_machine){.layout = "numa:2 core:2 pu:1(indexes=0,2,1,3)"}, "012", "021", 3);
}

static void big_cores_come_before_little_ones(void **root) {
    assert_order(*root, (fake_machine){"core:4 pu:1", "LinuxCapacity", "414 414 1024 1024"}, "0123", "2301",
                 4);
}

static void efficiency_cores_come_before_siblings(void **root) {
    put(*root, "sys/devices/cpu_atom/cpus", "0-3");
    assert_order(*root, (fake_machine){.layout = "core:4 pu:2"}, "024567", "460257", 4);
}

static void a_higher_turbo_limit_is_not_another_kind(void **root) {
    assert_order(*root, (fake_machine){"core:4 pu:1", "FrequencyMaxMHz", "3300 4900 5100 4900"}, "0123",
                 "1230", 4);
}

static void instruction_caches_do_not_count(void **root) {
    kb_host host =
        fake_host(*root, (fake_machine){.layout = "l1d:1(size=49152) l1i:1(size=32768) pu:1"}, "0");
    assert_int_equal(host.l1d_bytes, 48 * 1024);
    assert_int_equal(host.l2_bytes, 0);
    kb_host_free(&host);
}

static void a_shared_cache_counts_once(void **root) {
    kb_host host = fake_host(*root, (fake_machine){.layout = "l3:2 l1d:2 core:1 pu:2"}, "01246");
    const kb_cpu_list all = {host.cpus, 5}, first_two = {host.cpus, 2};
    assert_int_equal(kb_host_cache_count(&host, all, 1), 4);
    assert_int_equal(kb_host_cache_count(&host, all, 2), 5);
    assert_int_equal(kb_host_cache_count(&host, all, 3), 2);
    assert_int_equal(kb_host_cache_count(&host, first_two, 3), 1);
    kb_host_free(&host);
}

static void a_cpu_that_the_topology_lacks_is_a_core(void **root) {
    assert_order(*root, three_cores, "0189", "0891", 3);
}

static void nothing_needs_sys_or_proc(void **root) {
    assert_order(*root, (fake_machine){0}, "137", "137", 3);
    kb_host host = fake_host(*root, (fake_machine){0}, "0");
    assert_int_equal(host.l1d_bytes, 0);
    kb_host_free(&host);
    assert_int_equal(kb_quota_threads(*root), INT_MAX);
    assert_true(kb_quota_available_bytes(*root) > 0);
}

static void the_tightest_ancestor_binds_in_cgroup_v2(void **root) {
    put(*root, "proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB");
    put(*root, "proc/self/cgroup", "0::/pod/job");
    put(*root, "sys/fs/cgroup/pod/job/cpu.max", "max 100000");
    put(*root, "sys/fs/cgroup/pod/job/memory.max", "max");
    assert_int_equal(kb_quota_threads(*root), INT_MAX);
    assert_int_equal(kb_quota_available_bytes(*root), 8000 * 1024);

    put(*root, "sys/fs/cgroup/pod/cpu.max", "250000 100000");
    put(*root, "sys/fs/cgroup/pod/memory.max", "1000000");
    put(*root, "sys/fs/cgroup/pod/memory.current", "900000");
    put(*root, "sys/fs/cgroup/pod/memory.stat", "anon 400000\ninactive_file 300000\nactive_file 200000");
    assert_int_equal(kb_quota_threads(*root), 2);
    assert_int_equal(kb_quota_available_bytes(*root), 600000);

    put(*root, "sys/fs/cgroup/pod/job/cpu.max", "50000 100000");
    put(*root, "sys/fs/cgroup/pod/memory.current", "2000000");
    assert_int_equal(kb_quota_threads(*root), 1);
    assert_int_equal(kb_quota_available_bytes(*root), 0);
}

static void a_container_sees_its_v1_cgroup_as_the_top(void **root) {
    put(*root, "proc/meminfo", "MemAvailable: 8000 kB");
    put(*root, "proc/self/cgroup", "nonsense\n4:memory:/docker/1f\n3:cpuset:/\n2:cpu,cpuacct:/docker/1f");
    put(*root, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
    put(*root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
    assert_int_equal(kb_quota_threads(*root), INT_MAX);

    put(*root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000");
    put(*root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "5000");
    put(*root, "sys/fs/cgroup/memory/memory.usage_in_bytes", "3000");
    put(*root, "sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 1000");
    assert_int_equal(kb_quota_threads(*root), 4);
    assert_int_equal(kb_quota_available_bytes(*root), 3000);
}

static void arm_cores_are_named_or_numbered(void **unused) {
    (void)unused;
    kb_host host = {0};
    const struct {
        int family, model, stepping;
        const char *name;
    } known[] = {{6, 143, 8, "Sapphire Rapids"},
                 {6, 85, 7, "Cascade Lake"},
                 {6, 85, 4, "Skylake"},
                 {25, 1, 1, "Zen 3"},
                 {25, 17, 1, "Zen 4"},
                 {25, 33, 0, "Zen 3"},
                 {19, 1, 0, "family 19, model 1"}};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        kb_identify_x86(&host, known[i].family, known[i].model, known[i].stepping);
        assert_string_equal(host.generation, known[i].name);
    }
    kb_identify_arm(&host, 0x413fd0c1);
    assert_string_equal(host.cpu, "Arm Neoverse N1");
    kb_identify_arm(&host, 0x611f0221);
    assert_string_equal(host.cpu, "Apple part 0x022");
    kb_identify_arm(&host, 0x000f0510);
    assert_string_equal(host.cpu, "implementer 0x00 part 0x051");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_ROOT(siblings_come_last),
        WITH_ROOT(packages_and_caches_stay_together),
        WITH_ROOT(numa_nodes_stay_together),
        WITH_ROOT(big_cores_come_before_little_ones),
        WITH_ROOT(efficiency_cores_come_before_siblings),
        WITH_ROOT(a_higher_turbo_limit_is_not_another_kind),
        WITH_ROOT(instruction_caches_do_not_count),
        WITH_ROOT(a_shared_cache_counts_once),
        WITH_ROOT(a_cpu_that_the_topology_lacks_is_a_core),
        WITH_ROOT(nothing_needs_sys_or_proc),
        WITH_ROOT(the_tightest_ancestor_binds_in_cgroup_v2),
        WITH_ROOT(a_container_sees_its_v1_cgroup_as_the_top),
        cmocka_unit_test(arm_cores_are_named_or_numbered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
