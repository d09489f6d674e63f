// A cuDNN with one engine, which takes any graph and computes nothing. It traces each plan that is
// built, since the real one compiles a kernel then.
#include <stdint.h>
#include <stdlib.h>

#include "device.h"

enum { EXECUTION_PLAN = 5 };    // a cudnnBackendDescriptorType_t
enum { INT64 = 3, INT32 = 23 }; // of cudnnBackendAttributeType_t
enum { ENGINES = 202 };         // a cudnnBackendAttributeName_t: the results of a heuristic

// Not 9.10.0 or 9.10.1, whose attention the provider never uses.
size_t cudnnGetVersion(void) { return 92000; }

const char *cudnnGetErrorString(int error) { return "cudnnError"; }
void cudnnGetLastErrorString(char *message, size_t room) { *message = 0; }

int cudnnCreate(void **handle) { *handle = malloc(1); return OK; }
int cudnnDestroy(void *handle) { return OK; } // no address is used twice: plans are cached by it
int cudnnSetStream(void *handle, void *stream) { return OK; }
int cudnnGetStream(void *handle, void **stream) { *stream = NULL; return OK; }

// A descriptor holds only its type.
int cudnnBackendCreateDescriptor(int type, int **descriptor) {
    *(*descriptor = malloc(sizeof type)) = type;
    return OK;
}

int cudnnBackendDestroyDescriptor(int *descriptor) { free(descriptor); return OK; }
int cudnnBackendSetAttribute(int *descriptor) { return OK; }

int cudnnBackendGetAttribute(int *descriptor, int name, int type, int64_t room, int64_t *count,
                             void *values) {
    if (count) *count = name == ENGINES;
    if (type == INT64 && room) *(int64_t *)values = 0;
    if (type == INT32 && room) *(int32_t *)values = 0;
    return OK;
}

int cudnnBackendFinalize(int *descriptor) {
    if (*descriptor == EXECUTION_PLAN) TRACE("plan 0");
    return OK;
}

int cudnnBackendExecute(void *handle, int *plan) { TRACE("launch 0 cudnn"); return OK; }
