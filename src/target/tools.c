/* Finds the cross compilers and qemu, and builds the worker with them. */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/system.h"
#include "compile/scan.h"
#include "target/target.h"

/* What guest/Makefile reads, by its path in the source tree. See mk/target.mk. */
extern const kb_embedded_file kb_guest_sources[];

#define WORKER "kbench-worker"

/* Instructions to compile for. A compiler has their intrinsics if it then defines `macro`. */
typedef struct dialect {
    const char *flags, *macro, *what;
} dialect;

/* Left to itself, gcc would put SVE into a NEON kernel's plain loops, and so have it swept at every length.
 */
#define ARM_FLAGS(more) "-march=armv8.6-a+fp16+sve2" more " -fno-tree-vectorize"
static const dialect sve = {ARM_FLAGS(""), "__ARM_FEATURE_SVE2 ", "SVE2"};
static const dialect sme = {ARM_FLAGS("+sme"), "__ARM_FEATURE_SME ", "SME"};
static const dialect rvv = {"-march=rv64gcv_zba_zbb_zfh_zvfh", "__riscv_v_intrinsic ", "RISC-V vectors"};

/* Both are split as by a shell. Free the result. */
static kb_program run(const char *command, const char *arguments) {
    kb_program program = {0};
    kb_strings_split_quoted(&program.words, command);
    kb_strings_split_quoted(&program.words, arguments);
    kb_programs_run(&program, 1);
    return program;
}

static bool starts(const char *command) {
    kb_program program = run(command, "--version");
    const bool started = program.started;
    kb_program_free(&program);
    return started;
}

static bool need(const kb_target *target, const char *command, const char *package, kb_error *error) {
    return starts(command) || KB_FAIL(error, KB_EXIT_USAGE, "--target %s needs %s: install the package %s",
                                      target->arch, command, package);
}

/* `tool` is gcc or g++. */
static bool need_gnu(const kb_target *target, const char *tool, kb_error *error) {
    char *command = kb_format("%s-linux-gnu-%s", target->arch, tool);
    char *package = kb_format("%s-%s-linux-gnu", tool, target->arch);
    const bool found = need(target, command, package, error);
    free(package);
    free(command);
    return found;
}

/* $CC_aarch64 and the like, or NULL. */
static const char *chosen(const kb_target *target, const char *variable) {
    char *name = kb_format("%s_%s", variable, target->arch);
    const char *command = getenv(name);
    free(name);
    return command && command[strspn(command, " \t")] ? command : NULL;
}

static bool find_emulator(kb_target *target, kb_error *error) {
    char *qemu = kb_format("qemu-%s", target->arch);
    const bool found = need(target, qemu, "qemu-user", error);
    if (found) {
        kb_program version = run(qemu, "--version"), cpus = run(qemu, "-cpu help");
        char number[16] = "";
        sscanf(version.output, "%*s version %15[0-9.]", number);
        target->emulator = kb_format("qemu %s", number);
        target->has_max = strstr(cpus.output, "max\n");
        kb_program_free(&cpus);
        kb_program_free(&version);
    }
    free(qemu);
    return found;
}

/* Takes it as the kernels' compiler, if it is for the target and has the dialect's intrinsics. */
static bool try_compiler(kb_target *target, const char *cc, const dialect *wanted) {
    char *arguments = kb_format("%s -dM -E -x c /dev/null", wanted->flags);
    kb_program macros = run(cc, arguments);
    const bool fits = macros.succeeded && strstr(macros.output, wanted->macro);
    if (fits) {
        target->cc = kb_copy(cc);
        target->flags = wanted->flags;
        target->cc_macros = kb_hash(KB_HASH_START, macros.output, macros.length);
    }
    kb_program_free(&macros);
    free(arguments);
    return fits;
}

static char *clang_command(const kb_target *target, const char *driver, const char *suffix) {
    return kb_format("%s%s --target=%s-linux-gnu", driver, suffix, target->arch);
}

static bool find_usual_compiler(kb_target *target, const dialect *wanted, kb_error *error) {
    static const char *const clangs[] = {"", "-22", "-21", "-20", "-19", "-18"};
    char *gcc = kb_format("%s-linux-gnu-gcc", target->arch);
    if (try_compiler(target, gcc, wanted)) {
        target->cxx = kb_format("%s-linux-gnu-g++", target->arch);
    }
    free(gcc);
    for (size_t i = 0; i < KB_COUNT(clangs) && !target->cc; i++) {
        char *clang = clang_command(target, "clang", clangs[i]);
        if (try_compiler(target, clang, wanted)) {
            target->cxx = clang_command(target, "clang++", clangs[i]);
        }
        free(clang);
    }
    return target->cc ||
           KB_FAIL(
               error, KB_EXIT_USAGE,
               "--target %s needs a compiler for %s: install the package clang-19, or set CC_%s to gcc 14 "
               "or later",
               target->arch, wanted->what, target->arch);
}

/* Inline assembly is in strings, which kb_file_mentions passes over. */
static bool is_for_sme(const char *path) {
    char *text = kb_file_read(path, &(size_t){0});
    const bool starts_it = text && strcasestr(text, "smstart");
    free(text);
    return starts_it || kb_file_mentions(path, "arm_sme __arm_streaming __arm_locally_streaming");
}

static bool find_c_compiler(kb_target *target, const kb_strings *sources, kb_error *error) {
    const dialect *least = strcmp(target->arch, "riscv64") == 0 ? &rvv : &sve;
    const char *cc = chosen(target, "CC");
    if (cc) {
        return (least == &sve && try_compiler(target, cc, &sme)) || try_compiler(target, cc, least) ||
               KB_FAIL(error, KB_EXIT_USAGE, "CC_%s, which is %s, can't compile for %s", target->arch, cc,
                       least->what);
    }
    bool uses_sme = false;
    for (size_t i = 0; i < sources->count && least == &sve; i++) {
        uses_sme = uses_sme || is_for_sme(sources->items[i]);
    }
    return find_usual_compiler(target, uses_sme ? &sme : least, error);
}

static bool find_cxx_compiler(kb_target *target, const kb_strings *sources, kb_error *error) {
    const char *cxx = chosen(target, "CXX");
    if (cxx || !target->cxx) {
        free(target->cxx);
        target->cxx = cxx ? kb_copy(cxx) : kb_format("%s-linux-gnu-g++", target->arch);
    }
    for (size_t i = 0; i < sources->count && !cxx; i++) {
        /* clang takes its C++ library from there too. */
        if (kb_language_of(sources->items[i]) == KB_CXX) {
            return need_gnu(target, "g++", error);
        }
    }
    return true;
}

/* qemu finds the target's C library below this, as the compiler does. */
static bool find_sysroot(kb_target *target, kb_error *error) {
    kb_program libc = run(target->base_cc, "-print-file-name=libc.so.6");
    libc.output[strcspn(libc.output, "\n")] = '\0';
    char *path = *libc.output == '/' ? realpath(libc.output, NULL) : NULL;
    for (int level = 0; path && level < 2 && strrchr(path, '/') > path; level++) {
        *strrchr(path, '/') = '\0';
    }
    const char *own = getenv("QEMU_LD_PREFIX");
    target->sysroot = kb_copy(path && own && *own ? own : path);
    free(path);
    kb_program_free(&libc);
    return target->sysroot ||
           KB_FAIL(error, KB_EXIT_USAGE,
                   "--target %s needs its C library: install the package libc6-dev-%s-cross", target->arch,
                   strcmp(target->arch, "aarch64") == 0 ? "arm64" : target->arch);
}

/* clang has no OpenMP runtime for another architecture, and takes its C library from gcc's. */
static bool find_base_compiler(kb_target *target, kb_error *error) {
    const char *cc = chosen(target, "CC");
    kb_program version = cc ? run(cc, "--version") : (kb_program){0};
    const bool started = version.started, is_gcc = started && !strstr(version.output, "clang");
    kb_program_free(&version);
    if (cc && !started) {
        return KB_FAIL(error, KB_EXIT_USAGE, "CC_%s, which is %s, can't be started", target->arch, cc);
    }
    target->base_cc = is_gcc ? kb_copy(cc) : kb_format("%s-linux-gnu-gcc", target->arch);
    return is_gcc || need_gnu(target, "gcc", error);
}

bool kb_target_find_tools(kb_target *target, kb_error *error) {
    return find_emulator(target, error) && find_base_compiler(target, error) && find_sysroot(target, error);
}

bool kb_target_find_compiler(kb_target *target, const kb_strings *sources, kb_error *error) {
    return find_c_compiler(target, sources, error) && find_cxx_compiler(target, sources, error);
}

/* The draft lies beside the sources, so that make meets no path with a space in it. */
static bool make_worker(const kb_target *target, const char *sources, const char *draft, bool kernels,
                        kb_error *error) {
    kb_program make = {0};
    kb_strings *words = &make.words;
    const kb_cpu_list cpus = kb_cpus_allowed();
    /* kbench may itself be run by make. */
    kb_strings_split(words, "env -u MAKEFLAGS -u MAKEFILES make -s -f src/target/guest/Makefile -C", " ");
    kb_strings_add(words, sources);
    KB_APPEND(words->items, words->count, kb_format("-j%d", cpus.count));
    KB_APPEND(words->items, words->count, kb_format("BUILD=..%s", strrchr(draft, '/')));
    KB_APPEND(words->items, words->count, kb_format("BASE_CC=%s", target->base_cc));
    KB_APPEND(words->items, words->count, kb_format("CC=%s", kernels ? target->cc : target->base_cc));
    kb_strings_add(words, kernels ? "KERNELS=yes" : "KERNELS=");
    free(cpus.items);
    kb_note("building the %s worker%s; later runs reuse it", target->arch,
            kernels ? " and kbench's kernels" : "");
    kb_programs_run(&make, 1);
    const bool made = make.succeeded;
    if (!made) {
        char *log = kb_printable_lines(make.output);
        fputs(log, stderr);
        free(log);
    }
    kb_program_free(&make);
    char *objects = kb_format("%s/obj", draft);
    kb_folder_remove(objects);
    free(objects);
    return made || KB_FAIL(error, KB_EXIT_MACHINE, "the %s worker doesn't build", target->arch);
}

bool kb_target_build_worker(kb_target *target, kb_cache *cache, bool kernels, kb_error *error) {
    char *sources = kb_cache_open(cache, error) ? kb_cache_store(cache, kb_guest_sources, error) : NULL;
    if (!sources) {
        return false;
    }
    kb_program base = run(target->base_cc, "-v");
    char *recipe =
        kb_format("%s\n%s\n%s\n%s", sources, target->base_cc, base.output, kernels ? target->cc : "");
    const uint64_t key = kb_hash(kernels ? target->cc_macros : KB_HASH_START, recipe, strlen(recipe));
    free(recipe);
    kb_program_free(&base);
    target->worker = kb_cache_find(cache, key, WORKER);
    char *draft =
        !target->worker && need(target, "make", "make", error) ? kb_cache_draft(cache, error) : NULL;
    if (draft && make_worker(target, sources, draft, kernels, error)) {
        target->worker = kb_cache_commit(cache, draft, key, WORKER, error);
    } else if (draft) {
        kb_folder_remove(draft);
    }
    free(draft);
    free(sources);
    return target->worker;
}
