/* Topology and quotas, read from the /sys and /proc of machines that these tests make up. */
#include <limits.h>

#include "fake_root.h"
#include "machine/identity.h"
#include "machine/quota.h"
#include "machine/topology.h"

/* CPUs are one digit each. */
static void assert_order(const char *root, const char *allowed, const char *expected, int cores) {
    int cpus[10] = {0};
    char order[11] = "";
    const int count = (int)strlen(allowed);
    for (int i = 0; i < count; i++) {
        cpus[i] = allowed[i] - '0';
    }
    assert_int_equal(kb_topology_order(root, cpus, count), cores);
    for (int i = 0; i < count; i++) {
        order[i] = (char)('0' + cpus[i]);
    }
    assert_string_equal(order, expected);
}

static void siblings_come_last(void **root) {
    put_per_cpu(*root, "topology/thread_siblings_list", "0-1 0-1 2-3 2-3 4-5 4-5");
    assert_order(*root, "012345", "024135", 3);
    assert_order(*root, "1235", "1253", 3);
    assert_order(*root, "45", "45", 1);
}

static void packages_and_caches_stay_together(void **root) {
    put_per_cpu(*root, "topology/physical_package_id", "0 1 0 1 0 1 0 1");
    put_per_cpu(*root, "cache/index3/shared_cpu_list", "0,4 1,5 2,6 3,7 0,4 1,5 2,6 3,7");
    assert_order(*root, "01234567", "04261537", 8);
}

static void numa_nodes_stay_together(void **root) {
    put(*root, "sys/devices/system/cpu/cpu0/node0", "");
    put(*root, "sys/devices/system/cpu/cpu1/node1", "");
    put(*root, "sys/devices/system/cpu/cpu2/node0", "");
    assert_order(*root, "012", "021", 3);
}

static void big_cores_come_before_little_ones(void **root) {
    put_per_cpu(*root, "cpu_capacity", "414 414 1024 1024");
    assert_order(*root, "0123", "2301", 4);
}

static void efficiency_cores_come_before_siblings(void **root) {
    put_per_cpu(*root, "topology/thread_siblings_list", "0 1 2-3 2-3 4-5 4-5");
    put(*root, "sys/devices/cpu_atom/cpus", "0-1");
    assert_order(*root, "012345", "240135", 4);
}

static void a_higher_turbo_limit_is_not_another_kind(void **root) {
    put_per_cpu(*root, "cpufreq/cpuinfo_max_freq", "3300000 4900000 5100000 4900000");
    assert_order(*root, "0123", "1230", 4);
}

static void instruction_caches_do_not_count(void **root) {
    put_per_cpu(*root, "cache/index0/level", "1");
    put_per_cpu(*root, "cache/index0/type", "Instruction");
    put_per_cpu(*root, "cache/index0/size", "32K");
    put_per_cpu(*root, "cache/index1/level", "1");
    put_per_cpu(*root, "cache/index1/type", "Data");
    put_per_cpu(*root, "cache/index1/size", "48K");
    assert_int_equal(kb_topology_cache_bytes(*root, 0, 1), 48 * 1024);
    assert_int_equal(kb_topology_cache_bytes(*root, 0, 2), 0);
}

static void nothing_needs_sys_or_proc(void **root) {
    assert_order(*root, "137", "137", 3);
    assert_int_equal(kb_topology_cache_bytes(*root, 0, 1), 0);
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
        WITH_ROOT(nothing_needs_sys_or_proc),
        WITH_ROOT(the_tightest_ancestor_binds_in_cgroup_v2),
        WITH_ROOT(a_container_sees_its_v1_cgroup_as_the_top),
        cmocka_unit_test(arm_cores_are_named_or_numbered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
