
/* A run on the calling thread's stream. A workspace starts with each call's status, and the scratch buffers follow. */
enum { STATUS_BYTES = (4 * CALL_COUNT / ALIGNMENT + 1) * ALIGNMENT };

cudaError_t @name@_launch_kernel(unsigned kernel, void *call);

struct run {
  const i64 *values;
  u32 *statuses;
  /* Once there is one, nothing more is launched. */
  const regraft_error *error;
  void *table[SLOT_COUNT + 1];
};

static const regraft_error *lay_out(const @name@_handle *handle, const i64 *sizes, i64 *values, struct layout *layout) {
  if (!handle) FAIL(BAD_ARGUMENT, "the handle is null");
  TRY(accept_sizes(sizes, values));
  layout->bytes = ALIGNMENT - 1 + STATUS_BYTES + place_scratch(values, NULL, NULL);
  if (layout->bytes > MOST_BYTES) FAIL(BAD_SIZES, "the workspace would be too large");
  return NULL;
}

static __attribute__((noinline, unused)) const regraft_error *launch(struct run *run, u32 first, u32 last) {
  for (const struct call *call = calls + first; call <= calls + last && !run->error; call++) {
    struct arguments arguments = {.status = run->statuses + (call - calls)};
    for (u32 at = 0; at < call->buffer_count; at++) arguments.buffers[at] = run->table[call_slots[call->first_buffer + at]];
    for (u32 at = 0; at < call->size_count; at++) arguments.sizes[at] = run->values[call_sizes[call->first_size + at]];
    if (arguments.sizes[0] > 0) run->error = explain(@name@_launch_kernel(call->kernel, &arguments));
  }
  return run->error;
}

/* Waits for all that was launched, and gives the first failure. */
static const regraft_error *finish(const struct run *run) {
  u32 statuses[CALL_COUNT + 1];
  const cudaError_t copied = cudaMemcpyAsync(statuses, run->statuses, 4 * CALL_COUNT, cudaMemcpyDeviceToHost, cudaStreamPerThread);
  TRY(explain(cudaStreamSynchronize(cudaStreamPerThread)));
  TRY(explain(copied));
  for (int call = 0; call < CALL_COUNT; call++) {
    if (statuses[call]) return &calls[call].error;
  }
  return NULL;
}

static __attribute__((unused)) flag holds(struct run *run, u32 slot) {
  flag condition = 0;
  if (!run->error) run->error = explain(cudaMemcpyAsync(&condition, run->table[slot], 1, cudaMemcpyDeviceToHost, cudaStreamPerThread));
  if (!run->error) run->error = finish(run);
  return !run->error && condition;
}

#define LAUNCH_EACH(first, last) TRY(launch(run, first, last))
#define LAUNCH(call) LAUNCH_EACH(call, call)
#define REQUIRE(region) TRY(run->error ? run->error : check_region(region, run->values))
#define HOLDS(slot) holds(run, slot)
#define TIMES(loop) run->values[iterations[loop]]

static const regraft_error *take_steps(struct run *run) {
@steps@  return run->error;
}

const regraft_error *@name@_run(@name@_handle *handle, const int64_t *sizes, const regraft_input *inputs,
    const regraft_output *outputs, void *workspace, size_t workspace_bytes) {
  i64 values[VALUE_COUNT];
  struct layout layout;
  TRY(lay_out(handle, sizes, values, &layout));
  TRY(check_memory(values, &layout, inputs, outputs, workspace, workspace_bytes));

  struct run run = {.values = values, .statuses = (u32 *)aligned(workspace)};
  place_buffers(handle, values, inputs, outputs, aligned(workspace) + STATUS_BYTES, run.table);
  TRY(explain(cudaMemsetAsync(run.statuses, 0, STATUS_BYTES, cudaStreamPerThread)));
  /* Whatever happens, the caller gets its memory back only when the GPU is done with it. */
  const regraft_error *stopped = take_steps(&run), *failed = finish(&run);
  return failed ? failed : stopped;
}
