#include "server/fault.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/memory.h"
#include "worker/protocol.h"

/* Room for a signal frame with the largest vector state, and for dladdr. */
enum {
    HANDLER_STACK = 256 << 10
};

static const kb_slot *_Atomic watched;
static atomic_flag reporting = ATOMIC_FLAG_INIT;
static _Alignas(64) char handler_stack[HANDLER_STACK];

/* A message built without malloc or stdio, which the kernel may have been inside of. */
typedef struct line {
    char text[1024];
    size_t length;
} line;

static void put(line *out, const char *text) {
    for (; *text && out->length < sizeof out->text; text++) {
        out->text[out->length++] = *text;
    }
}

static void put_number(line *out, const char *key, int64_t value) {
    char digits[24] = {0};
    size_t at = sizeof digits - 1;
    for (uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value; at == sizeof digits - 1 || rest;
         rest /= 10) {
        digits[--at] = (char)('0' + rest % 10);
    }
    put(out, key);
    put(out, value < 0 ? "-" : "");
    put(out, digits + at);
}

static void put_name(line *out, const char *key, const char *name) {
    put(out, key);
    put(out, "\"");
    for (int i = 0; name[i] && i < 200; i++) {
        bool plain = name[i] >= ' ' && name[i] < 0x7f && name[i] != '"' && name[i] != '\\';
        put(out, (char[]){(char)(plain ? name[i] : '?'), 0});
    }
    put(out, "\"");
}

typedef struct place {
    uintptr_t instruction, stack;
    int wrote; /* 1 or 0, or -1 if the system doesn't say */
} place;

#if defined(__x86_64__)
static place place_of(const ucontext_t *context) {
    const greg_t *registers = context->uc_mcontext.gregs;
    /* Bit 1 of a page fault's error code is set for a write. */
    return (place){(uintptr_t)registers[REG_RIP], (uintptr_t)registers[REG_RSP],
                   (registers[REG_ERR] & 2) != 0};
}
#else
static place place_of(const ucontext_t *context) {
    /* The syndrome register is one of a chain of records; its bit 6 is set for a write. */
    enum {
        SYNDROME_MAGIC = 0x45535201
    };
    const mcontext_t *machine = &context->uc_mcontext;
    place found = {machine->pc, machine->sp, -1};
    struct {
        uint32_t magic, size;
        uint64_t syndrome;
    } record = {.size = 1};
    for (size_t at = 0; record.size && at + sizeof record <= sizeof machine->__reserved; at += record.size) {
        memcpy(&record, machine->__reserved + at, sizeof record);
        if (record.magic == SYNDROME_MAGIC) {
            found.wrote = (int)(record.syndrome >> 6 & 1);
        }
    }
    return found;
}
#endif

static void put_access(line *out, uintptr_t address, const place *at) {
    const kb_slot *slot = watched;
    for (int i = 0; slot && i < slot->tensor_count; i++) {
        const kb_mapping *mapping = &slot->mappings[i];
        if (address - (uintptr_t)mapping->reserved < mapping->reserved_bytes) {
            put_name(out, ",\"tensor\":", slot->tensor_names[i]);
            put_number(out, ",\"offset\":", (int64_t)(address - (uintptr_t)mapping->data));
        }
    }
    put_number(out, ",\"address\":", (int64_t)address);
    put_number(out, ",\"from_stack\":", (int64_t)(address - at->stack));
    put_number(out, ",\"write\":", at->wrote);
}

static void put_code_location(line *out, uintptr_t instruction) {
    /* Not async-signal-safe, but its lock is recursive and the supervisor's timeout covers the rest. */
    Dl_info found;
    if (dladdr((void *)instruction, &found) && found.dli_fname) { // NOLINT(performance-no-int-to-ptr)
        const char *slash = strrchr(found.dli_fname, '/');
        put_name(out, ",\"file\":", slash ? slash + 1 : found.dli_fname);
        put_number(out, ",\"file_offset\":", (int64_t)(instruction - (uintptr_t)found.dli_fbase));
        if (found.dli_sname) {
            put_name(out, ",\"symbol\":", found.dli_sname);
        }
    }
}

static void report_fault(int number, siginfo_t *info, void *context) {
    while (atomic_flag_test_and_set(&reporting)) {
        pause(); /* another thread is already ending the process */
    }
    const place at = place_of(context);
    line out = {.length = 0};
    put_number(&out, "{\"status\":\"fault\",\"signal\":", number);
    put_number(&out, ",\"code\":", info->si_code);
    if (number == SIGSEGV || number == SIGBUS) {
        put_access(&out, (uintptr_t)info->si_addr, &at);
    }
    if (number != SIGABRT) {
        put_code_location(&out, at.instruction);
    }
    put(&out, "}\n");
    (void)!write(KB_PROTOCOL_FD, out.text, out.length);
    _exit(KB_EXIT_SIGNAL + number);
}

void kb_fault_install(void) {
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    const struct sigaction action = {.sa_sigaction = report_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < KB_COUNT(numbers); i++) {
        sigaction(numbers[i], &action, NULL);
    }
}

void kb_fault_watch(const kb_slot *slot) {
    watched = slot;
}
