
/* A run on the processor. */

/* The start of a workspace. The scratch buffers follow, and then each thread's own memory. */
struct ledger {
  _Alignas(ALIGNMENT) void *table[SLOT_COUNT + 1];
  struct launch launches[CALL_COUNT + 1];
  i64 sizes[KERNEL_SIZE_COUNT + 1];
  flag allowed[REGION_COUNT + 1];
};

static const regraft_error *lay_out(const @name@_handle *handle, const i64 *sizes, i64 *values, struct layout *layout) {
  if (!handle) FAIL(BAD_ARGUMENT, "the handle is null");
  TRY(accept_sizes(sizes, values));
  i64 local_bytes = 0;
  for (int call = 0; call < CALL_COUNT; call++) local_bytes = max_i64(local_bytes, values[demands[call].local_bytes]);
  layout->local_bytes = round_up(local_bytes, ALIGNMENT);
  layout->scratch_bytes = place_scratch(values, NULL, NULL);
  layout->bytes = ALIGNMENT - 1 + sizeof(struct ledger) + layout->scratch_bytes + handle->device.pool.threads * layout->local_bytes;
  if (layout->bytes > MOST_BYTES) FAIL(BAD_SIZES, "the workspace would be too large");
  return NULL;
}

struct sharing { struct pool *pool; size_t local_bytes; };

static int share_call(const struct run *run, u32 call) {
  const struct sharing *sharing = run->context;
  return pool_share(sharing->pool, run, call, sharing->local_bytes);
}

const regraft_error *@name@_run(@name@_handle *handle, const int64_t *sizes, const regraft_input *inputs,
    const regraft_output *outputs, void *workspace, size_t workspace_bytes) {
  i64 values[VALUE_COUNT];
  struct layout layout;
  TRY(lay_out(handle, sizes, values, &layout));
  TRY(check_memory(values, &layout, inputs, outputs, workspace, workspace_bytes));

  struct ledger *ledger = (struct ledger *)aligned(workspace);
  void **table = ledger->table;
  place_buffers(handle, values, inputs, outputs, (char *)(ledger + 1), table);
  for (int index = 0; index < KERNEL_SIZE_COUNT; index++) ledger->sizes[index] = values[kernel_sizes[index]];
  for (int region = 0; region < REGION_COUNT; region++) ledger->allowed[region] = !check_region(region, values);
  for (int call = 0; call < CALL_COUNT; call++) {
    const i64 tasks = values[demands[call].tasks], work = values[demands[call].work];
    ledger->launches[call] = (struct launch){tasks, handle->device.pool.threads > 1 && tasks > 1 && work >= LEAST_WORK_TO_SHARE};
  }

  const struct sharing sharing = {&handle->device.pool, layout.local_bytes};
  void *local = (char *)(ledger + 1) + layout.scratch_bytes;
  const int status = drive(&(struct run){table, ledger->sizes, ledger->launches, ledger->allowed, local, share_call, &sharing});
  return status > 0 ? &demands[status - 1].error : status < 0 ? check_region(-status - 1, values) : NULL;
}
