
/* Opening and closing a model. */
#define HUGE_PAGE (2 << 20)
#define MOST_THREADS 1024

struct @name@_handle {
  struct device device;
  void *owned;
};

static i64 round_up(i64 bytes, i64 unit) { return (bytes + unit - 1) / unit * unit; }

static const regraft_error *check_opening(@name@_handle **handle, const void *source, const regraft_options *options) {
  if (!handle) FAIL(BAD_ARGUMENT, "the place for the handle is null");
  *handle = NULL;
  TRY(check_device());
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
  opened->owned = NULL;
  const regraft_error *error = start_device(&opened->device, weights, options && options->threads ? options->threads : 1);
  if (error) {
    @name@_close(opened);
    return error;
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
  if (error || (*handle)->device.weights != weights) {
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
  stop_device(&handle->device);
  free(handle->owned);
  free(handle);
}
