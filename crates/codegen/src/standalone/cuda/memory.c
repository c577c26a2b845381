#include <cuda_runtime_api.h>

/* Both the GPU and this program can use managed memory. */
static void *zeros(size_t bytes) {
  void *memory;
  const cudaError_t status = cudaMallocManaged(&memory, bytes ? bytes : 1, cudaMemAttachGlobal);
  if (status) quit("the GPU gives no memory", cudaGetErrorString(status));
  return memset(memory, 0, bytes);
}

static void release(const void *memory) { cudaFree((void *)memory); }
