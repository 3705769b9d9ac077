/* A device variant whose devices exist only on the host. Its clock is made up, so tests know every time: a
 * call takes 1 microsecond times one more than the device's index, or twice that with cold caches. FAKE_FAULT
 * names something to do wrong. */
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kbench/roofs.h"

enum {
    A,
    B,
    C,
    MATRICES
};

typedef struct job {
    kb_device *device;
    float *copies[MATRICES];
    bool c_is_fresh, timed, cold;
} job;

static const struct {
    const char *name;
    kb_device_type type;
} devices[] = {{"Fake Host", KB_DEVICE_CPU},
               {"Fake Card", KB_DEVICE_ACCELERATOR},
               {"Fake 4090 Ti", KB_DEVICE_GPU},
               {"Fake 4090", KB_DEVICE_GPU},
               {"Fake <b>\x1b[31m\xff", KB_DEVICE_GPU}};

static bool has_fault(const char *name) {
    const char *fault = getenv("FAKE_FAULT");
    return fault && strcmp(fault, name) == 0;
}

static int fail(kb_device *device, int status, const char *message) {
    snprintf(device->message, sizeof device->message, "%s", message);
    return status;
}

static int describe(int index, kb_device *device) {
    if (has_fault("no_device") || index >= (int)(sizeof devices / sizeof devices[0])) {
        return fail(device, KB_UNSUPPORTED, "the slot is empty");
    }
    snprintf(device->name, sizeof device->name, "%s", devices[index].name);
    snprintf(device->driver, sizeof device->driver, "fake driver 1.0");
    device->type = devices[index].type;
    return KB_OK;
}

static int open_device(int index, kb_device *device) {
    device->handle = (void *)(intptr_t)(1000 * (index + 1));
    return has_fault("busy") ? fail(device, KB_DEVICE_ERROR, "it is busy") : KB_OK;
}

static bool supports(const void *problem) {
    const kb_gemm *p = problem;
    return p->batch == 1 && !p->col_major && !p->transa && !p->transb && p->alpha == 1 &&
           p->m * p->n * p->k > 0 && p->lda == p->k && p->ldb == p->n && p->ldc == p->n;
}

static size_t bytes_of(const kb_gemm *p, int matrix) {
    return sizeof(float) * (size_t)((matrix == B ? p->k : p->m) * (matrix == A ? p->k : p->n));
}

static void release(void *state) {
    job *self = state;
    for (int i = 0; i < MATRICES; i++) {
        free(self->copies[i]);
    }
    free(self);
}

static int prepare(const void *problem, void **state) {
    job *self = calloc(1, sizeof *self);
    self->device = *state;
    for (int i = 0; i < MATRICES; i++) {
        self->copies[i] = malloc(bytes_of(problem, i));
    }
    if (has_fault("slow_compiler")) {
        sleep(5);
    }
    *state = self;
    return KB_OK;
}

static int upload(const void *problem, void *state, const void *tensor) {
    const kb_gemm *p = problem;
    job *self = state;
    const float *hosts[] = {p->a, p->b, p->c};
    for (int i = 0; i < MATRICES; i++) {
        if (!tensor || tensor == hosts[i]) {
            memcpy(self->copies[i], hosts[i], bytes_of(p, i));
            self->c_is_fresh = self->c_is_fresh || i == C;
        }
    }
    return KB_OK;
}

static int download(const void *problem, void *state) {
    const kb_gemm *p = problem;
    const job *self = state;
    memcpy(p->c, self->copies[C], bytes_of(p, C));
    return self->timed && has_fault("stray_when_timed")
               ? fail(self->device, KB_OUT_OF_BOUNDS, "writes after c")
               : KB_OK;
}

static int run(const void *problem, void *state) {
    const kb_gemm *p = problem;
    job *self = state;
    if (p->beta != 0 && !self->c_is_fresh) {
        return fail(self->device, KB_FAILED, "c was not restored on the device");
    }
    self->c_is_fresh = false;
    fesetround(FE_TONEAREST);
    for (int64_t at = 0; at < p->m * p->n; at++) {
        float sum = self->timed && has_fault("wrong_when_timed") ? 1 : 0;
        for (int64_t l = 0; l < p->k; l++) {
            sum += self->copies[A][at / p->n * p->k + l] * self->copies[B][l * p->n + at % p->n];
        }
        self->copies[C][at] = p->beta == 0 ? sum : sum + p->beta * self->copies[C][at];
    }
    fesetround(has_fault("driver_sets_modes") ? FE_UPWARD : FE_TONEAREST);
    return KB_OK;
}

static int time_calls(const void *problem, void *state, int64_t calls, double *ns) {
    job *self = state;
    int status = has_fault("no_clock") ? KB_UNSUPPORTED : KB_OK;
    self->timed = true;
    for (int64_t i = 0; i < calls && status == KB_OK; i++) {
        status = run(problem, state);
        if (has_fault("slow_queue")) {
            usleep(5000);
        }
    }
    *ns = has_fault("broken_clock") ? NAN : (double)((calls + self->cold) * (intptr_t)self->device->handle);
    self->cold = false;
    return status;
}

static int evict(const void *problem, void *state) {
    (void)problem;
    job *self = state;
    self->cold = true;
    return has_fault("full_when_cold") ? fail(self->device, KB_NO_MEMORY, "no room to evict") : KB_OK;
}

static int measure_roofs(kb_device *device, const kb_demand *demand, kb_roofs *roofs) {
    (void)demand;
    *roofs = (kb_roofs){.gflops = 4, .gbps = 1000};
    return has_fault("broken_probe") ? fail(device, KB_DEVICE_ERROR, "the probe failed") : KB_OK;
}

static kb_device_api api = {.size = sizeof api,
                            .describe = describe,
                            .open = open_device,
                            .upload = upload,
                            .download = download,
                            .time = time_calls,
                            .roofs = measure_roofs,
                            .evict = evict};

__attribute__((constructor)) static void pose_as_older(void) {
    api.size = has_fault("no_evict") ? offsetof(kb_device_api, evict) : api.size;
}

static const kb_variant variants[] = {{.family = "gemm",
                                       .name = "fake",
                                       .problem_size = sizeof(kb_gemm),
                                       .run = run,
                                       .supports = supports,
                                       .prepare = prepare,
                                       .release = release,
                                       .device = &api}};
KB_PLUGIN(variants)
