// A CUDA runtime without a GPU. Memory and copies work, kernels do nothing, and calls are traced.
// It refuses what CUDA refuses of launches and of captures.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "device.h"

FILE *mock_trace;
#define FAULT(code, format, ...) (TRACE("fault 0 " format, ##__VA_ARGS__), last_error = code)
static __thread int last_error;

void mock_trace_to(const char *path) {
    if (mock_trace) fclose(mock_trace);
    mock_trace = path ? fopen(path, "w") : NULL;
    if (mock_trace) setlinebuf(mock_trace);
}

int cudaPeekAtLastError(void) { return last_error; }
int cudaGetLastError(void) { int error = last_error; last_error = OK; return error; }
const char *cudaGetErrorName(int error) { return "cudaError"; }
const char *cudaGetErrorString(int error) {
    switch (error) {
    case OUT_OF_MEMORY: return "out of memory";
    case OLD_DRIVER: return "CUDA driver version is insufficient for CUDA runtime version";
    case NO_DEVICE: return "no CUDA-capable device is detected";
    default: return "refused by the mock; its trace says why";
    }
}

// ---- Streams and graphs. A capture holds its copies back, and each replay makes them.

typedef struct { char *to; const char *from; size_t size; } Copy;
typedef struct { void *stream; size_t count; Copy copies[4096]; } Graph;
static Graph *capturing;
bool mock_captures_fail;

static int outside_capture(const char *call) {
    return capturing ? FAULT(NOT_WHILE_CAPTURING, "%s during a capture", call) : OK;
}

static int in_stream(void *stream, const char *call) {
    return capturing && capturing->stream == stream ? OK : outside_capture(call);
}

int cudaStreamCreate(void **stream) { *stream = malloc(1); return OK; }
int cudaStreamCreateWithFlags(void **stream, int flags) { return cudaStreamCreate(stream); }
int cudaStreamSynchronize(void *stream) { return outside_capture(__func__); }
int cudaDeviceSynchronize(void) { return outside_capture(__func__); }
int cudaLaunchHostFunc(void *stream, void (*call)(void *), void *data) { call(data); return OK; }

int cudaStreamIsCapturing(void *stream, int *status) {
    *status = capturing && capturing->stream == stream;
    return OK;
}

int cudaStreamBeginCapture(void *stream, int mode) {
    if (outside_capture(__func__)) return last_error;
    capturing = calloc(1, sizeof(Graph));
    capturing->stream = stream;
    TRACE("capture 0");
    return OK;
}

int cudaStreamEndCapture(void *stream, Graph **graph) {
    *graph = mock_captures_fail ? NULL : capturing;
    capturing = NULL;
    return *graph ? OK : CAPTURE_INVALID;
}

int cudaGraphInstantiate(Graph **executable, Graph *graph) { *executable = graph; return OK; }

// ---- Memory. The host cannot touch a device address: its bytes lie SPACE further on.

#define SPACE (1ull << 38)
#define PAGE 65536
static char *device;
static size_t handed_out;

__attribute__((constructor)) static void reserve(void) {
    device = mmap(NULL, 2 * SPACE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static bool on_device(const char *address) { return (size_t)(address - device) < SPACE; }
static char *bytes(const char *address) { return (char *)address + on_device(address) * SPACE; }

int cudaMalloc(char **address, size_t size) {
    if (absent()) return absent();
    if (outside_capture(__func__)) return last_error;
    if (mock_in_use + size > mock_memory) return OUT_OF_MEMORY;
    size_t span = (size / PAGE + 2) * PAGE; // the first page holds the size
    *address = device + __atomic_fetch_add(&handed_out, span, __ATOMIC_RELAXED) + PAGE;
    if (mprotect(bytes(*address) - PAGE, span, PROT_READ | PROT_WRITE)) return OUT_OF_MEMORY;
    mock_in_use += ((size_t *)bytes(*address))[-1] = size;
    TRACE("allocate %zu", size);
    return OK;
}

int cudaFree(char *address) {
    if (!address) return OK;
    size_t size = ((size_t *)bytes(address))[-1];
    mock_in_use -= size;
    madvise(bytes(address), size, MADV_DONTNEED);
    mprotect(bytes(address), size, PROT_NONE);
    return outside_capture(__func__);
}

int cudaMallocHost(void **address, size_t size) {
    return posix_memalign(address, 256, size) ? OUT_OF_MEMORY : outside_capture(__func__);
}
int cudaHostAlloc(void **address, size_t size, int flags) { return cudaMallocHost(address, size); }
int cudaFreeHost(void *address) { free(address); return OK; }

static void copy(Copy copy) {
    const char *way = !on_device(copy.to) ? "download" : on_device(copy.from) ? "move" : "upload";
    TRACE("%s %zu", way, copy.size);
    memmove(bytes(copy.to), bytes(copy.from), copy.size);
}

int cudaMemcpyAsync(char *to, const char *from, size_t size, int kind, void *stream) {
    if (size && kind != 4 && kind != 2 * on_device(from) + on_device(to)) // 4: cudaMemcpyDefault
        return FAULT(INVALID_VALUE, "a copy's kind, %d, does not fit its addresses", kind);
    if (in_stream(stream, "a copy outside the stream")) return last_error;
    if (!capturing) copy((Copy){to, from, size});
    else if (capturing->count == LENGTH(capturing->copies)) abort();
    else capturing->copies[capturing->count++] = (Copy){to, from, size};
    return OK;
}

int cudaMemcpy(char *to, const char *from, size_t size, int kind) {
    return cudaMemcpyAsync(to, from, size, kind, NULL);
}

int cudaMemcpyFromSymbol(char *to, const char *symbol, size_t size) {
    memset(bytes(to), 0, size);
    return outside_capture(__func__);
}

int cudaGraphLaunch(Graph *graph, void *stream) {
    TRACE("replay 0");
    for (size_t index = 0; index < graph->count; index++) copy(graph->copies[index]);
    return outside_capture(__func__);
}

// ---- Kernels

typedef struct { unsigned x, y, z; } Dim;
typedef struct { Dim grid, block; size_t shared; void *stream; } Launch;
static __thread Launch pushed;
static struct { const void *function; const char *name; } kernels[1 << 16];
static size_t kernel_count;

void __cudaRegisterFunction(void *module, const void *function, const char *name) {
    if (kernel_count == LENGTH(kernels)) abort();
    kernels[kernel_count].function = function;
    kernels[kernel_count++].name = name;
}

static const char *kernel_name(const void *function) {
    for (size_t index = 0; index < kernel_count; index++)
        if (kernels[index].function == function) return kernels[index].name;
    return "unnamed";
}

int __cudaPushCallConfiguration(Dim grid, Dim block, size_t shared, void *stream) {
    pushed = (Launch){grid, block, shared, stream};
    return OK;
}

int __cudaPopCallConfiguration(Dim *grid, Dim *block, size_t *shared, void **stream) {
    *grid = pushed.grid, *block = pushed.block, *shared = pushed.shared, *stream = pushed.stream;
    return OK;
}

int cudaLaunchKernel(void *kernel, Dim grid, Dim block, void *args, size_t shared, void *stream) {
    size_t threads = (size_t)block.x * block.y * block.z;
    bool empty = !grid.x || !grid.y || !grid.z || !threads;
    if (empty || threads > 1024 || grid.y > 65535 || grid.z > 65535 || shared > 166912)
        return FAULT(INVALID_LAUNCH, "%s: grid %ux%ux%u, %zu threads, %zu bytes shared",
                     kernel_name(kernel), grid.x, grid.y, grid.z, threads, shared);
    TRACE("launch 0 %s %ux%ux%u", kernel_name(kernel), grid.x, grid.y, grid.z);
    return in_stream(stream, "a launch outside the stream");
}

int __cudaLaunchKernel() SAME_AS(cudaLaunchKernel);
int __cudaGetKernel(void **kernel, void *function) { *kernel = function; return OK; }

int cudaLaunchKernelExC(const Launch *launch, void *kernel, void *args) {
    Launch at = *launch;
    return cudaLaunchKernel(kernel, at.grid, at.block, args, at.shared, at.stream);
}

int cudaFuncGetAttributes(int *all, void *kernel) {
    memset(all, 0, 144);
    all[6] = 1024;                     // maxThreadsPerBlock
    all[8] = all[9] = mock_capability; // ptxVersion and binaryVersion
    return OK;
}

int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks) { *blocks = 1; return OK; }
