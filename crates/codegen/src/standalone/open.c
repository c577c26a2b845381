
/* Opening and closing a model. */
#define FAIL(code, message) do { static const regraft_error error = {REGRAFT_##code, message, ""}; return &error; } while (0)
#define TRY(attempt) do { const regraft_error *const error = (attempt); if (error) return error; } while (0)
#define ALIGNMENT 64
#define HUGE_PAGE (2 << 20)
#define MOST_THREADS 1024

struct @name@_handle {
  struct pool pool;
  const u8 *weights;
  void *owned;
};

static i64 round_up(i64 bytes, i64 unit) { return (bytes + unit - 1) / unit * unit; }

/* Comes before any code that the compiler may have used those instructions in. */
static int is_processor_capable(void) {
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
  return capable;
}

static const regraft_error *check_opening(@name@_handle **handle, const void *source, const regraft_options *options) {
  if (!handle) FAIL(BAD_ARGUMENT, "the place for the handle is null");
  *handle = NULL;
  if (!is_processor_capable()) FAIL(BAD_DEVICE, "this processor lacks the vector instructions that the model was built for");
  if (!source) FAIL(BAD_ARGUMENT, "the weights are null");
  if (!options) return NULL;
  if (options->threads < 0 || options->threads > MOST_THREADS) FAIL(BAD_ARGUMENT, "the threads are not from 0 to 1024");
  for (size_t index = 0; index < sizeof options->reserved / sizeof *options->reserved; index++) {
    if (options->reserved[index]) FAIL(BAD_ARGUMENT, "a reserved option is not zero");
  }
  return NULL;
}

static u64 word_at(const u8 *bytes, size_t index) {
  u64 word;
  memcpy(&word, bytes + 8 * index, 8);
  return word;
}

static const regraft_error *check_weights(const u8 *weights, size_t bytes) {
  if (bytes < WEIGHTS_START || word_at(weights, 0) != WEIGHTS_MAGIC) FAIL(BAD_WEIGHTS, "these are not regraft's weights");
  if (word_at(weights, 1) != WEIGHTS_VERSION) FAIL(BAD_WEIGHTS, "the weights have another version of the format than this code");
  if (word_at(weights, 2) != WEIGHTS_BYTES || word_at(weights, 3) != WEIGHTS_CHECKSUM) {
    FAIL(BAD_WEIGHTS, "the weights were not written with this code");
  }
  if (bytes != WEIGHTS_BYTES) FAIL(BAD_WEIGHTS, "the weights are cut short, or followed by something else");
  u64 sum = 0;
  for (size_t index = WEIGHTS_START / 8; index < bytes / 8; index++) {
    sum = (sum ^ word_at(weights, index)) * WEIGHTS_MIXER;
    sum ^= sum >> 32;
  }
  if (sum != WEIGHTS_CHECKSUM) FAIL(BAD_WEIGHTS, "the weights are damaged");
  return NULL;
}

static __attribute__((noinline)) const regraft_error *
open_weights(@name@_handle **handle, const u8 *weights, size_t bytes, const regraft_options *options) {
  if ((uintptr_t)weights % ALIGNMENT) FAIL(BAD_ARGUMENT, "the weights are not aligned to 64 bytes");
  TRY(check_weights(weights, bytes));
  @name@_handle *opened = aligned_alloc(128, round_up(sizeof *opened, 128));
  if (!opened) FAIL(NO_RESOURCES, "there is no memory for the handle");
  opened->weights = weights;
  opened->owned = NULL;
  if (pool_start(&opened->pool, options && options->threads ? options->threads : 1)) {
    @name@_close(opened);
    FAIL(NO_RESOURCES, "the system will not start that many threads");
  }
  *handle = opened;
  return NULL;
}

static __attribute__((noinline)) const regraft_error *
open_stream(@name@_handle **handle, FILE *file, const regraft_options *options) {
  /* Huge pages spare the address translations that streaming through weights would wait for. */
  const size_t unit = WEIGHTS_BYTES < HUGE_PAGE ? ALIGNMENT : HUGE_PAGE, room = round_up(WEIGHTS_BYTES + 1, unit);
  u8 *weights = aligned_alloc(unit, room);
  if (!weights) FAIL(NO_RESOURCES, "there is no memory for the weights");
#ifdef MADV_HUGEPAGE
  if (unit == HUGE_PAGE) madvise(weights, room, MADV_HUGEPAGE);
#endif
  static const regraft_error unreadable = {REGRAFT_BAD_WEIGHTS, "the file of weights cannot be read", ""};
  const size_t bytes = fread(weights, 1, WEIGHTS_BYTES + 1, file);
  const regraft_error *error = ferror(file) ? &unreadable : open_weights(handle, weights, bytes, options);
  if (error) {
    free(weights);
  } else {
    (*handle)->owned = weights;
  }
  return error;
}

const regraft_error *@name@_open(@name@_handle **handle, const char *path, const regraft_options *options) {
  TRY(check_opening(handle, path, options));
  FILE *file = fopen(path, "rb");
  if (!file) FAIL(BAD_WEIGHTS, "the file of weights cannot be opened");
  const regraft_error *error = open_stream(handle, file, options);
  fclose(file);
  return error;
}

const regraft_error *@name@_open_memory(@name@_handle **handle, const void *weights, size_t bytes,
    const regraft_options *options) {
  TRY(check_opening(handle, weights, options));
  return open_weights(handle, weights, bytes, options);
}

void @name@_close(@name@_handle *handle) {
  if (!handle) return;
  pool_stop(&handle->pool);
  free(handle->owned);
  free(handle);
}
