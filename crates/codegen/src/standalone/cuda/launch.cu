
static void (*const kernels[])(struct arguments) = {@kernels@0};

}

extern "C" cudaError_t @name@_launch_kernel(unsigned kernel, void *call) {
  const dim3 groups(((struct arguments *)call)->sizes[0]), threads(@threads@);
  return cudaLaunchKernel(kernels[kernel], groups, threads, &call, 0, cudaStreamPerThread);
}
