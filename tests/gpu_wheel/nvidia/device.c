// An Orin, as CUDA's runtime and driver describe it. MOCK_CUDA_ERROR hides it, with that error.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

#define NAME "Mock Orin"
int mock_capability = 87;
size_t mock_memory = 8ull << 30, mock_in_use;

// Each row: a cudaDeviceAttr, its offset in cudaDeviceProp of CUDA 12 and of 13, and its value.
static const int PROPERTIES[][4] = {
    {1, 320, 320, 1024},      {2, 324, 324, 1024},    {3, 328, 328, 1024},  {4, 332, 332, 64},
    {5, 336, 336, INT32_MAX}, {6, 340, 340, 65535},   {7, 344, 344, 65535}, {8, 296, 296, 49152},
    {10, 308, 308, 32},       {12, 304, 304, 65536},  {16, 388, 384, 8},    {38, 616, 596, 2 << 20},
    {39, 624, 604, 1536},     {81, 640, 624, 167936}, {82, 648, 632, 65536},
    {97, 696, 672, 166912},   {106, 712, 688, 16},    {18, 396, 388, 1},
};

int absent(void) { return getenv("MOCK_CUDA_ERROR") ? atoi(getenv("MOCK_CUDA_ERROR")) : OK; }
int cudaSetDevice(int device) { return absent(); }
int cudaGetDevice(int *device) { *device = 0; return absent(); }
int cudaGetDeviceCount(int *count) { *count = !absent(); return absent(); }
int cudaRuntimeGetVersion(int *version) { *version = CUDA_MAJOR * 1000 + 80; return OK; }
int cudaDriverGetVersion(int *version) {
    *version = absent() == OLD_DRIVER ? 11040 : CUDA_MAJOR * 1000 + 80;
    return OK;
}

int cudaDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? mock_capability / 10 : attribute == 76 ? mock_capability % 10 : 0;
    for (size_t row = 0; row < LENGTH(PROPERTIES); row++)
        if (PROPERTIES[row][0] == attribute) *value = PROPERTIES[row][3];
    return OK;
}

int cudaGetDeviceProperties(char *all, int device) {
    strcpy(memset(all, 0, CUDA_MAJOR == 12 ? 1032 : 1008), NAME);
    *(size_t *)(all + 288) = mock_memory;
    *(int *)(all + 360) = mock_capability / 10;
    *(int *)(all + 364) = mock_capability % 10;
    for (size_t row = 0; row < LENGTH(PROPERTIES); row++)
        *(int *)(all + PROPERTIES[row][CUDA_MAJOR == 12 ? 1 : 2]) = PROPERTIES[row][3];
    return absent();
}

int cudaMemGetInfo(size_t *left, size_t *total) {
    *left = (*total = mock_memory) - mock_in_use;
    return OK;
}

// The driver works even when it is too old for the runtime.
int cuInit(unsigned flags) { return absent() == NO_DEVICE ? NO_DEVICE : OK; }
int cuDeviceGetCount(int *count) { *count = 1; return OK; }
int cuDeviceGetName(char *name, int room, int device) { strncpy(name, NAME, room); return OK; }
int cuDeviceTotalMem_v2(size_t *total, int device) { *total = mock_memory; return OK; }

int cuGetErrorName(int error, const char **name) {
    *name = error == NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_UNKNOWN";
    return OK;
}

int cudaGetDeviceProperties_v2() SAME_AS(cudaGetDeviceProperties);
int cuDriverGetVersion() SAME_AS(cudaDriverGetVersion);
int cuDeviceGetAttribute() SAME_AS(cudaDeviceGetAttribute);
int cuMemGetInfo_v2() SAME_AS(cudaMemGetInfo);
