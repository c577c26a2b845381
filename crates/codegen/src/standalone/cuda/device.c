
/* What an open model holds of the calling thread's GPU. */
struct device { u8 *weights; };

static const regraft_error *explain(cudaError_t status) {
  switch (status) {
  case cudaSuccess: return NULL;
  case cudaErrorMemoryAllocation: FAIL(NO_RESOURCES, "the GPU has too little memory");
  case cudaErrorNoDevice: FAIL(BAD_DEVICE, "CUDA finds no GPU");
  case cudaErrorInsufficientDriver: FAIL(BAD_DEVICE, "NVIDIA's driver is missing, or older than this CUDA runtime");
  case cudaErrorNoKernelImageForDevice: FAIL(BAD_DEVICE, "the kernels were not built for this GPU: see ARCHITECTURES in the Makefile");
  case cudaErrorIllegalAddress: FAIL(BAD_DEVICE, "the GPU cannot use the memory that it was given");
  default: FAIL(BAD_DEVICE, "CUDA reports a failure, which cudaGetLastError names");
  }
}

static const regraft_error *check_device(void) {
  int count;
  return explain(cudaGetDeviceCount(&count));
}

static const regraft_error *start_device(struct device *device, const u8 *weights, int threads) {
  (void)threads;
  device->weights = NULL;
  TRY(explain(cudaMalloc((void **)&device->weights, WEIGHTS_BYTES)));
  TRY(explain(cudaMemcpyAsync(device->weights, weights, WEIGHTS_BYTES, cudaMemcpyHostToDevice, cudaStreamPerThread)));
  return explain(cudaStreamSynchronize(cudaStreamPerThread));
}

static void stop_device(struct device *device) { cudaFree(device->weights); }
