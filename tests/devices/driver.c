// The few functions of NVIDIA's driver library that probing calls, with an Orin behind them.
// MOCK_CUDA_ERROR is the status of cuInit.
#include <stdio.h>
#include <stdlib.h>

enum { OK, INVALID_VALUE, NO_DEVICE = 100, NO_CONTEXT = 201 };

static const size_t MEMORY = 8ull << 30;
static void *current;

int cuInit(unsigned flags) { return getenv("MOCK_CUDA_ERROR") ? atoi(getenv("MOCK_CUDA_ERROR")) : OK; }
int cuDriverGetVersion(int *version) { *version = 13020; return OK; }
int cuDeviceGetCount(int *count) { *count = 1; return OK; }
int cuDeviceGet(int *device, int index) { *device = index; return index ? INVALID_VALUE : OK; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Orin"); return OK; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = MEMORY; return OK; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &current; return OK; }
int cuCtxSetCurrent(void *context) { current = context; return OK; }

int cuMemGetInfo_v2(size_t *left, size_t *total) {
    *total = MEMORY;
    *left = MEMORY / 4 * 3;
    return current == &current ? OK : NO_CONTEXT;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? 8 : attribute == 76 ? 7 : attribute == 18;  // capability; integrated
    return OK;
}

int cuGetErrorName(int error, const char **name) {
    *name = error == NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : NULL;
    return *name ? OK : INVALID_VALUE;
}
