/* Sources of noise, on machines that these tests make up: four cores, whose second threads are CPUs 4 to 7.
 */
#include <math.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/json.h"
#include "fake_root.h"
#include "machine/noise.h"

static const char layout[] = "core:4 pu:2(indexes=0,4,1,5,2,6,3,7)";

/* A spell of timing on the first `threads` CPUs. Times are seconds, and whole ticks. */
typedef struct spell {
    int threads;
    double seconds, own;
    double busy[8], stolen[8];
    const char *cpu_stat; /* of the cgroup, at the end */
} spell;

static kb_usage read_with(const char *root, const spell *done) {
    const double ticks = (double)sysconf(_SC_CLK_TCK);
    kb_text text;
    FILE *out = kb_text_open(&text);
    fputs("cpu  1 2 3 4 5 6 7 8 9 10\n", out);
    for (int cpu = 0; cpu < 8; cpu++) {
        fprintf(out, "cpu%d %.0f 20 30 9000 50 60 70 %.0f 0 0\n", cpu, 1000 + done->busy[cpu] * ticks,
                80 + done->stolen[cpu] * ticks);
    }
    fputs("intr 1 2 3", out);
    char *stat = kb_text_close(&text);
    put(root, "proc/stat", stat);
    free(stat);
    if (done->cpu_stat) {
        put(root, "sys/fs/cgroup/job/cpu.stat", done->cpu_stat);
    }
    kb_usage usage = kb_usage_read(root);
    usage.now = done->seconds;
    usage.own = done->own;
    return usage;
}

/* Expects that one source, with `part` in its message; or, for "", silence. */
static void assert_noise_on(kb_host host, const spell *spells, size_t count, const char *source,
                            const char *part) {
    kb_noise noise = {0};
    for (size_t i = 0; i < count; i++) {
        kb_usage before = read_with(host.root, &(spell){0}), after = read_with(host.root, &spells[i]);
        kb_noise_add(&noise, &host, &before, &after, (kb_cpu_list){host.cpus, spells[i].threads});
        free(before.cpus);
        free(after.cpus);
    }
    cJSON *json = kb_noise_json(&noise, &host);
    const char *message = kb_json_string(json->child, "message", "");
    print_message("%s\n", message);
    assert_string_equal(kb_json_string(json->child, "source", ""), source);
    assert_int_equal(cJSON_GetArraySize(json), *source != '\0');
    assert_non_null(strstr(message, part));
    cJSON_Delete(json);
    kb_noise_free(&noise);
    kb_host_free(&host);
}

static void assert_noise(const char *root, const spell *spells, size_t count, const char *source,
                         const char *part) {
    assert_noise_on(fake_host(root, (fake_machine){.layout = layout}, "01234567"), spells, count, source,
                    part);
}

static const spell one_thread = {1, 10, 10, .busy = {10}},
                   all_threads = {4, 10, 40, .busy = {10, 10, 10, 10}};

static void own_work_is_not_noise(void **root) {
    assert_noise(*root, &one_thread, 1, "", "");
    assert_noise(*root, &all_threads, 1, "", "");
    assert_noise(*root, &(spell){8, 10, 80, .busy = {10, 10, 10, 10, 10, 10, 10, 10}}, 1, "", "");
    /* Under a wrapper, it can't be told from the work of others. */
    assert_noise(*root, &(spell){1, 10, NAN, .busy = {10}}, 1, "", "");
}

static void a_little_background_is_not_noise(void **root) {
    const spell spells[] = {{1, 10, 9.8, {10, 0.4, 0.4, 0.4, 0.4}, {0.1}, NULL}, all_threads};
    assert_noise(*root, spells, 2, "", "");
}

static void rounding_to_ticks_is_not_noise(void **root) {
    assert_noise(*root, &(spell){1, 0.005, 0, {0.02, 0, 0, 0, 0.02}, {0.01}, NULL}, 1, "", "");
    spell spells[40];
    for (size_t i = 0; i < KB_COUNT(spells); i++) {
        spells[i] = (spell){1, 0.01, 0.01, .busy = {i % 2 ? 0.02 : 0}};
    }
    assert_noise(*root, spells, KB_COUNT(spells), "", "");
}

static void steal_counts_on_the_timed_cpus(void **root) {
    assert_noise(*root, &(spell){1, 10, 9.3, {9.3}, {0.7}, NULL}, 1, "steal", "took 7% of");
    assert_noise(*root, &(spell){1, 10, 10, {10}, {0, 5}, NULL}, 1, "", "");
}

static void a_busy_sibling_counts_and_another_core_does_not(void **root) {
    assert_noise(*root, &(spell){1, 10, 10, .busy = {10, 0, 0, 0, 6}}, 1, "smt", "60% busy");
    /* Also one that this process may not use. */
    assert_noise_on(fake_host(*root, (fake_machine){.layout = layout}, "0"),
                    &(spell){1, 10, 10, .busy = {10, 0, 0, 0, 6}}, 1, "smt", "60% busy");
    assert_noise(*root, &(spell){1, 10, 10, .busy = {10, 10, 0, 0, 0, 10}}, 1, "", "");
}

static void load_counts_on_any_cpu_that_is_timed_on(void **root) {
    assert_noise(*root, &(spell){1, 10, 5, .busy = {10}}, 1, "load", "took 50% of");
    const spell spells[] = {{1, 30, 30, .busy = {30, 0, 27}}, {4, 2, 7, .busy = {2, 2, 2, 2}}};
    assert_noise(*root, spells, 2, "load", "kept 0.9 of the 4 timed CPUs busy");
}

static void a_governor_counts_unless_it_holds_the_clock(void **root) {
    put_per_cpu(*root, "cpufreq/scaling_governor", "performance userspace schedutil");
    assert_noise(*root, &one_thread, 1, "", "");
    assert_noise(*root, &all_threads, 1, "governor", "The schedutil governor sets CPU 2's clock; ");
    put_per_cpu(*root, "cpufreq/scaling_governor", "powersave");
    put_per_cpu(*root, "cpufreq/scaling_min_freq", "800000");
    put_per_cpu(*root, "cpufreq/scaling_max_freq", "4700000");
    put_per_cpu(*root, "cpufreq/energy_performance_preference", "balance_performance");
    assert_noise(*root, &one_thread, 1, "governor", "(0.8 to 4.7 GHz)");
    put_per_cpu(*root, "cpufreq/energy_performance_preference", "performance");
    assert_noise(*root, &one_thread, 1, "", "");
    put_per_cpu(*root, "cpufreq/energy_performance_preference", "power");
    put_per_cpu(*root, "cpufreq/scaling_min_freq", "4700000");
    assert_noise(*root, &one_thread, 1, "", "");
}

static void a_quota_counts_when_it_is_reached(void **root) {
    put(*root, "proc/self/cgroup", "0::/job/step");
    put(*root, "sys/fs/cgroup/job/cpu.max", "450000 100000");
    put(*root, "sys/fs/cgroup/job/cpu.stat", "nr_periods 900\nnr_throttled 100");
    assert_noise(*root, &one_thread, 1, "", "");
    assert_noise(*root, &all_threads, 1, "quota", "only 4.5 of the 8 CPUs");
    const spell throttled = {1, 10, 10, .busy = {10}, .cpu_stat = "nr_periods 999\nnr_throttled 137"};
    assert_noise(*root, &throttled, 1, "quota", "quota of 4.5 CPUs paused the work 37 times");
    put(*root, "sys/fs/cgroup/job/cpu.max", "800000 100000");
    assert_noise(*root, &all_threads, 1, "", "");
}

static void core_types_count_when_both_are_timed_on(void **root) {
    put(*root, "sys/devices/cpu_atom/cpus", "3,7");
    assert_noise(*root, &one_thread, 1, "", "");
    assert_noise(*root, &all_threads, 1, "core_types", "3 fast and 1 slower");
    assert_noise(*root, &all_threads, 1, "core_types", "taskset -c 0-2,4-6");
    put(*root, "sys/devices/cpu_atom/cpus", "");
    const fake_machine one_big = {layout, "LinuxCapacity", "1024 446 446 446 446 446 446 446"};
    assert_noise_on(fake_host(*root, one_big, "01234567"), &all_threads, 1, "core_types", "taskset -c 0\"");
}

static void missing_and_offline_cpus_say_nothing(void **root) {
    kb_usage none = kb_usage_read(*root);
    put(*root, "proc/stat", "cpu 1 1 1\ncpu0 5 0 0 0\ncpu2 700 0 0 0\ncpu99999999999 1 1 1");
    kb_usage some = kb_usage_read(*root);
    assert_int_equal(some.cpu_count, 3);
    assert_true(kb_usage_between(&none, &some, 2).busy == 0 && kb_usage_between(&some, &some, 1).busy == 0);
    free(some.cpus);
}

static void a_child_is_counted_alive_and_dead(void **unused) {
    (void)unused;
    const double start = kb_usage_read("/nonexistent").own;
    if (isnan(start)) {
        skip(); /* Linux was built without /proc/PID/task/TID/children */
    }
    const pid_t child = fork();
    if (child == 0) {
        while (clock() < CLOCKS_PER_SEC / 10) {
        }
        raise(SIGSTOP);
        _exit(0);
    }
    waitpid(child, NULL, WUNTRACED);
    const double alive = kb_usage_read("/nonexistent").own;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    const double dead = kb_usage_read("/nonexistent").own;
    assert_true(alive - start > 0.09);
    assert_true(dead > alive - 0.01);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_ROOT(own_work_is_not_noise),
        WITH_ROOT(a_little_background_is_not_noise),
        WITH_ROOT(rounding_to_ticks_is_not_noise),
        WITH_ROOT(steal_counts_on_the_timed_cpus),
        WITH_ROOT(a_busy_sibling_counts_and_another_core_does_not),
        WITH_ROOT(load_counts_on_any_cpu_that_is_timed_on),
        WITH_ROOT(a_governor_counts_unless_it_holds_the_clock),
        WITH_ROOT(a_quota_counts_when_it_is_reached),
        WITH_ROOT(core_types_count_when_both_are_timed_on),
        WITH_ROOT(missing_and_offline_cpus_say_nothing),
        cmocka_unit_test(a_child_is_counted_alive_and_dead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
