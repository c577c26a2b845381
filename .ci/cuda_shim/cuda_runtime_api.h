/* As much of CUDA's runtime as a compiled model calls, on the CPU's memory. */
#pragma once
#include <stdlib.h>
#include <string.h>

typedef enum {
  cudaSuccess, cudaErrorMemoryAllocation, cudaErrorNoDevice, cudaErrorInsufficientDriver, cudaErrorNoKernelImageForDevice,
  cudaErrorIllegalAddress
} cudaError_t;
enum { cudaStreamPerThread, cudaMemAttachGlobal, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };

static inline cudaError_t cudaGetDeviceCount(int *count) { *count = 1; return cudaSuccess; }
static inline const char *cudaGetErrorString(cudaError_t status) { return "the shim has failed"; }
static inline cudaError_t cudaMalloc(void **memory, size_t bytes) {
  return posix_memalign(memory, 256, bytes) ? cudaErrorMemoryAllocation : cudaSuccess;
}
static inline cudaError_t cudaMallocManaged(void **memory, size_t bytes, int flags) { return cudaMalloc(memory, bytes); }
static inline cudaError_t cudaFree(void *memory) { free(memory); return cudaSuccess; }
static inline cudaError_t cudaStreamSynchronize(int stream) { return cudaSuccess; }
static inline cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, int stream) {
  memset(to, value, bytes);
  return cudaSuccess;
}
static inline cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind, int stream) {
  memcpy(to, from, bytes);
  return cudaSuccess;
}
