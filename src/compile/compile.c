#include "compile/compile.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "compile/scan.h"

/* kbench.h, then kbench/NAME.h. They are built in, so that they are always this kbench's. */
extern const kb_embedded_file kb_public_headers[];

bool kb_word_is_like(const char *word, const char *patterns) {
    kb_strings globs = {0};
    kb_strings_split(&globs, patterns, " ");
    bool found = false;
    for (size_t i = 0; i < globs.count; i++) {
        found = found || fnmatch(globs.items[i], word, 0) == 0;
    }
    kb_strings_free(&globs);
    return found;
}

static bool has_like(const kb_strings *words, const char *patterns) {
    bool found = false;
    for (size_t i = 0; i < words->count; i++) {
        found = found || kb_word_is_like(words->items[i], patterns);
    }
    return found;
}

kb_language kb_language_of(const char *path) {
    return kb_word_is_like(path, "*.c *.h")                                       ? KB_C
           : kb_word_is_like(path, "*.cc *.cpp *.cxx *.c++ *.C *.hh *.hpp *.hxx") ? KB_CXX
           : kb_word_is_like(path, "*.s *.S *.sx")                                ? KB_ASSEMBLY
           : kb_word_is_like(path, "*.o")                                         ? KB_OBJECT
                                                                                  : KB_NOT_SOURCE;
}

static void add_compiler(kb_strings *words, const kb_build *build, bool cxx) {
    const char *command = cxx ? build->compiler.cxx : build->compiler.c;
    command = command ? command : getenv(cxx ? "CXX" : "CC");
    kb_strings_split_quoted(words, command ? command : "");
    if (words->count == 0) {
        kb_strings_add(words, cxx ? "c++" : "cc");
    }
#ifdef __x86_64__
    const char *native = "-march=native";
#else
    const char *native = "-mcpu=native";
#endif
    if (!has_like(&build->flags, "-march=* -mcpu=*") && !has_like(words, "-march=* -mcpu=*")) {
        kb_strings_split_quoted(words, build->compiler.flags ? build->compiler.flags : native);
    }
}

static char *public_headers(const kb_cache *cache, kb_error *error) {
    kb_embedded_file *files = NULL;
    kb_strings names = {0};
    size_t count = 0;
    for (const kb_embedded_file *file = kb_public_headers; file->name; file++) {
        KB_APPEND(names.items, names.count, kb_format("%s%s", count ? "kbench/" : "", file->name));
        KB_APPEND(files, count, (kb_embedded_file){names.items[names.count - 1], file->bytes, file->size});
    }
    KB_APPEND(files, count, (kb_embedded_file){0});
    char *folder = kb_cache_store(cache, files, error);
    kb_strings_free(&names);
    free(files);
    return folder;
}

bool kb_compile_command(kb_cache *cache, const kb_build *build, const char *source, kb_strings *words,
                        kb_error *error) {
    char *headers = kb_cache_open(cache, error) ? public_headers(cache, error) : NULL;
    if (!headers) {
        return false;
    }
    const kb_language language = kb_language_of(source);
    add_compiler(words, build, language == KB_CXX);
    /* With DWARF 5, binutils 2.40 names the main file for the lines of one that it includes. */
    kb_strings_split(words, "-gdwarf-4 -fPIC", " ");
    if (language != KB_ASSEMBLY) {
        /* Fixed alignment keeps an unrelated edit from moving a kernel's time. */
        kb_strings_split(words, "-O3 -fopenmp -fno-semantic-interposition -falign-functions=64", " ");
    }
    for (size_t i = 0; i < build->flags.count; i++) {
        const char *flag = build->flags.items[i];
        const bool of_other_language =
            kb_word_is_like(flag, "-std=*") && kb_word_is_like(flag, "*++*") != (language == KB_CXX);
        if (kb_word_is_like(flag, language == KB_ASSEMBLY ? "-[lL] -Xlinker -include" : "-[lL] -Xlinker")) {
            i++;
        } else if (!of_other_language &&
                   !kb_word_is_like(flag, "-[lL]* -Wl,* [!-]*.[ao] [!-]*.so [!-]*.so.*")) {
            kb_strings_add(words, flag);
        }
    }
    kb_strings_add(words, "-isystem");
    KB_APPEND(words->items, words->count, headers);
    if (build->appendix && source == build->sources.items[0]) {
        kb_strings_add(words, "-include");
        kb_strings_add(words, source);
        source = build->appendix;
    }
    if (kb_word_is_like(source, "*.h *.hh *.hpp *.hxx")) {
        kb_strings_split(words, language == KB_CXX ? "-x c++" : "-x c", " ");
    }
    KB_APPEND(words->items, words->count, kb_format("%s%s", strchr("-@", *source) ? "./" : "", source));
    return true;
}

/* One source file of one build. */
typedef struct unit {
    kb_build *build;
    const char *source;
    kb_strings command;
    uint64_t key;
    bool reusable;
    char *draft, *object;
} unit;

/* A compiler that was rebuilt may still give the same version. */
static uint64_t hash_program(uint64_t key, const char *name) {
    kb_strings folders = {0};
    kb_strings_split(&folders,
                     *name == '/'                           ? "/"
                     : strchr(name, '/') || !getenv("PATH") ? "."
                                                            : getenv("PATH"),
                     ":");
    for (size_t i = 0; i < folders.count; i++) {
        char *path = kb_format("%s/%s", folders.items[i], name);
        struct stat file;
        if (stat(path, &file) == 0) {
            key =
                kb_hash(kb_hash(key, &file.st_mtim, sizeof file.st_mtim), &file.st_size, sizeof file.st_size);
        }
        free(path);
    }
    kb_strings_free(&folders);
    return key;
}

static bool mentions(const char *bytes, size_t size, const char *text) {
    return bytes && memmem(bytes, size, text, strlen(text));
}

/* With -v, the preprocessor's output also has the compiler's version, and what "native" stands for. */
static void identify(unit *self, const kb_program *probe) {
    char *here = self->build->stored ? NULL : getcwd(NULL, 0);
    uint64_t key =
        kb_hash(hash_program(KB_HASH_START, self->command.items[0]), here, here ? strlen(here) : 0);
    free(here);
    for (size_t i = 0; i < self->command.count; i++) {
        key = kb_hash(key, self->command.items[i], strlen(self->command.items[i]) + 1);
    }
    self->key = kb_hash(key, probe->output, probe->length);
    /* Without a line marker, some option has sent the text elsewhere, and the key lacks it. */
    const bool has_text = probe->succeeded && mentions(probe->output, probe->length, "# 1 \"");
    /* Each of these reads files that the preprocessor doesn't. */
    self->reusable = self->build->stored ||
                     (has_text && !mentions(probe->output, probe->length, ".incbin") &&
                      !mentions(probe->output, probe->length, ".include") &&
                      !has_like(&self->command, "-fprofile* -fauto-profile* -f*plugin* -include-pch -B*"));
}

static void add_to_log(kb_build *build, const kb_program *program) {
    const bool silent = !program->succeeded && !*program->output;
    char *log =
        kb_format("%s%s%s", build->log, silent ? program->words.items[0] : program->output,
                  silent              ? " failed, and said nothing\n"
                  : !program->started ? "install a compiler, such as gcc or g++, or name one in CC or CXX\n"
                                      : "");
    free(build->log);
    build->log = log;
}

/* Under the hash of its contents, so that a name never stands for two things. */
static char *commit_by_contents(const kb_cache *cache, const char *draft, const char *name, kb_error *error) {
    char *path = kb_format("%s/%s", draft, name);
    size_t size = 0;
    char *bytes = kb_file_read(path, &size);
    const uint64_t key = kb_hash(kb_hash(KB_HASH_START, name, strlen(name)), bytes, size);
    free(bytes);
    free(path);
    return kb_cache_commit(cache, draft, key, name, error);
}

static void free_programs(kb_program *programs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        kb_program_free(&programs[i]);
    }
    free(programs);
}

/* Gives a key to each unit that has no object yet. */
static void identify_all(unit *units, size_t count) {
    kb_program *probes = kb_alloc(count, sizeof *probes);
    for (size_t i = 0; i < count; i++) {
        if (!units[i].object && !units[i].build->stored && kb_language_of(units[i].source) != KB_ASSEMBLY) {
            kb_strings_add_all(&probes[i].words, &units[i].command);
            kb_strings_split(&probes[i].words, "-E -v", " ");
        }
    }
    kb_programs_run(probes, count);
    for (size_t i = 0; i < count; i++) {
        if (!units[i].object) {
            identify(&units[i], &probes[i]);
        }
    }
    free_programs(probes, count);
}

static bool compile(const kb_cache *cache, unit *units, size_t count, kb_error *error) {
    kb_program *programs = kb_alloc(count, sizeof *programs);
    uint64_t *keys = kb_alloc(count, sizeof *keys);
    bool sound = true;
    identify_all(units, count);
    for (size_t i = 0; i < count && sound; i++) {
        unit *self = &units[i];
        keys[i] = self->key;
        self->object = self->reusable ? kb_cache_find(cache, self->key, "unit.o") : self->object;
        if (!self->object && (sound = (self->draft = kb_cache_draft(cache, error)))) {
            kb_strings *words = &programs[i].words;
            kb_strings_add_all(words, &self->command);
            kb_strings_split(words, "-c -o", " ");
            KB_APPEND(words->items, words->count, kb_format("%s/unit.o", self->draft));
        }
    }
    kb_programs_run(programs, sound ? count : 0);
    /* Again, since a file that was saved meanwhile would leave the object under the old text's key. */
    identify_all(units, sound ? count : 0);
    for (size_t i = 0; i < count && sound; i++) {
        unit *self = &units[i];
        if (self->draft) {
            add_to_log(self->build, &programs[i]);
        }
        if (programs[i].succeeded) {
            /* One that has warnings is compiled each time, so that they show each time. */
            const bool keyed =
                self->reusable && self->key == keys[i] && (self->build->stored || !programs[i].length);
            sound = (self->object = keyed ? kb_cache_commit(cache, self->draft, self->key, "unit.o", error)
                                          : commit_by_contents(cache, self->draft, "unit.o", error));
        }
    }
    free(keys);
    free_programs(programs, count);
    return sound;
}

static void add_link_flags(kb_strings *words, const kb_strings *flags) {
    for (size_t i = 0; i < flags->count; i++) {
        const char *flag = flags->items[i];
        /* In a link, these add code that makes the whole process flush denormals. */
        if (!kb_word_is_like(flag, "-Ofast -ffast-math -funsafe-math-optimizations -ffp-model=* -std=*")) {
            kb_strings_add(words, flag);
        }
        const char *named = i > 0 && strcmp(flags->items[i - 1], "-L") == 0 ? flag
                            : kb_word_is_like(flag, "-L?*")                 ? flag + 2
                                                                            : NULL;
        char *folder = named ? realpath(named, NULL) : NULL;
        if (folder) {
            kb_strings_split(words, "-Xlinker -rpath -Xlinker", " ");
            KB_APPEND(words->items, words->count, folder);
        }
    }
}

/* Leaves `words` empty if an object is missing, or there are none. */
static void link_command(const kb_build *build, const unit *units, const char *draft, kb_strings *words) {
    bool cxx = false, openmp = false;
    for (size_t i = 0; i < build->sources.count; i++) {
        if (!units[i].object) {
            return;
        }
        cxx = cxx || kb_language_of(units[i].source) == KB_CXX;
        /* Clang's runtime is a package of its own, which only those who use it should need. */
        openmp = openmp || kb_file_calls_openmp(units[i].object);
    }
    if (build->sources.count == 0) {
        return;
    }
    add_compiler(words, build, cxx);
    for (size_t i = 0; i < build->sources.count; i++) {
        kb_strings_add(words, units[i].object);
    }
    /* Without -Bsymbolic, a function that shares its name with one of the C library's would lose to that. */
    kb_strings_split(words, build->program ? "" : "-shared -Wl,-Bsymbolic", " ");
    kb_strings_split(words, openmp ? "-fopenmp" : "", " ");
    add_link_flags(words, &build->flags);
    kb_strings_split(words, "-Wl,--build-id,-z,noexecstack -pthread -ldl -lm -o", " ");
    KB_APPEND(words->items, words->count, kb_format("%s/%s", draft, build->name));
}

static bool link_all(const kb_cache *cache, kb_build *builds, size_t count, const unit *units,
                     kb_error *error) {
    kb_program *programs = kb_alloc(count, sizeof *programs);
    kb_strings drafts = {0};
    bool sound = true;
    for (size_t i = 0; i < count && sound; units += builds[i++].sources.count) {
        char *draft = kb_cache_draft(cache, error);
        if ((sound = draft)) {
            KB_APPEND(drafts.items, drafts.count, draft);
            link_command(&builds[i], units, draft, &programs[i].words);
        }
    }
    kb_programs_run(programs, sound ? count : 0);
    for (size_t i = 0; i < drafts.count; i++) {
        if (programs[i].output) {
            add_to_log(&builds[i], &programs[i]);
        }
        if (sound && programs[i].succeeded) {
            sound = (builds[i].file = commit_by_contents(cache, drafts.items[i], builds[i].name, error));
        }
        kb_folder_remove(drafts.items[i]);
    }
    kb_strings_free(&drafts);
    free_programs(programs, count);
    return sound;
}

bool kb_build_all(kb_cache *cache, kb_build *builds, size_t count, kb_error *error) {
    unit *units = NULL;
    size_t unit_count = 0;
    bool sound = true;
    for (kb_build *build = builds; build < builds + count; build++) {
        build->log = kb_copy("");
        for (size_t i = 0; i < build->sources.count && sound; i++) {
            unit next = {.build = build, .source = build->sources.items[i]};
            if (kb_language_of(next.source) == KB_OBJECT) {
                sound = kb_cache_open(cache, error);
                next.object = kb_format("%s%s", *next.source == '/' ? "" : "./", next.source);
            } else {
                sound = kb_compile_command(cache, build, next.source, &next.command, error);
            }
            KB_APPEND(units, unit_count, next);
        }
    }
    if (sound && units) {
        sound = compile(cache, units, unit_count, error) && link_all(cache, builds, count, units, error);
    }
    for (size_t i = 0; i < unit_count; i++) {
        if (units[i].draft) {
            kb_folder_remove(units[i].draft);
        }
        kb_strings_free(&units[i].command);
        free(units[i].draft);
        free(units[i].object);
    }
    free(units);
    return sound;
}

void kb_build_free(kb_build *build) {
    kb_strings_free(&build->sources);
    kb_strings_free(&build->flags);
    free(build->appendix);
    free(build->file);
    free(build->log);
    *build = (kb_build){0};
}
