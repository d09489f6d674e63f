// The few functions of NVIDIA's driver library that probing calls, with an Orin behind them.
// MOCK_CUDA_ERROR is the status that the CUDA runtime would give: 35 makes the driver an old one,
// and any other is that of cuInit.
#include <stdio.h>
#include <stdlib.h>

enum { OK, INVALID_VALUE, OLD_DRIVER = 35, NO_DEVICE = 100, NO_CONTEXT = 201 };

__attribute__((weak)) int mock_capability = 87;
__attribute__((weak)) size_t mock_memory = 8ull << 30;
static void *current;

static int failure(void) { return getenv("MOCK_CUDA_ERROR") ? atoi(getenv("MOCK_CUDA_ERROR")) : OK; }

int cuInit(unsigned flags) { return failure() == OLD_DRIVER ? OK : failure(); }
int cuDriverGetVersion(int *version) { *version = failure() == OLD_DRIVER ? 11040 : 13020; return OK; }
int cuDeviceGetCount(int *count) { *count = 1; return OK; }
int cuDeviceGet(int *device, int index) { *device = index; return index ? INVALID_VALUE : OK; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Orin"); return OK; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = mock_memory; return OK; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &current; return OK; }
int cuCtxSetCurrent(void *context) { current = context; return OK; }

int cuMemGetInfo_v2(size_t *left, size_t *total) {
    *total = mock_memory;
    *left = mock_memory / 4 * 3;
    return current == &current ? OK : NO_CONTEXT;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? mock_capability / 10
           : attribute == 76 ? mock_capability % 10
           : attribute == 18;  // integrated
    return OK;
}

int cuGetErrorName(int error, const char **name) {
    *name = error == NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : NULL;
    return *name ? OK : INVALID_VALUE;
}
