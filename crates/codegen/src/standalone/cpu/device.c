
/* What an open model holds of the machine. */
struct device {
  struct pool pool;
  const u8 *weights;
};

/* Comes before any code that the compiler may have used those instructions in. */
static const regraft_error *check_device(void) {
  int capable = 1;
#if defined(__x86_64__) && defined(__AVX2__)
  __builtin_cpu_init();
  capable = __builtin_cpu_supports("avx2");
#ifdef __FMA__
  capable = capable && __builtin_cpu_supports("fma");
#endif
#if defined(__AVX512F__) && defined(__AVX512VL__)
  capable = capable && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
            __builtin_cpu_supports("avx512dq");
#endif
#endif
  if (!capable) FAIL(BAD_DEVICE, "this processor lacks the vector instructions that the model was built for");
  return NULL;
}

static const regraft_error *start_device(struct device *device, const u8 *weights, int threads) {
  device->weights = weights;
  if (pool_start(&device->pool, threads)) FAIL(NO_RESOURCES, "the system will not start that many threads");
  return NULL;
}

static void stop_device(struct device *device) { pool_stop(&device->pool); }
