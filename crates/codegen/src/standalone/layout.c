
/* From run-time sizes to the places of the buffers. */

/* The first of a region's checks that fails. The model's own come after those of its branches and loops. */
static const regraft_error *check_region(int region, const i64 *values) {
  for (const struct check *check = checks + first_checks[region]; check < checks + first_checks[region + 1]; check++) {
    const i64 left = values[check->left], right = values[check->right];
    const int holds = left == right || (check->relation == AT_LEAST ? left > right : check->relation == BROADCASTS_TO && left == 1);
    if (left == INVALID || right == INVALID || !holds) return &check->error;
  }
  return NULL;
}

static const regraft_error *accept_sizes(const i64 *sizes, i64 *values) {
  if (@name@_size_count && !sizes) FAIL(BAD_ARGUMENT, "the run-time sizes are null");
  for (int index = 0; index < @name@_size_count; index++) {
    if (sizes[index] < 0) FAIL(BAD_SIZES, "a run-time size is negative");
  }
  evaluate(sizes, values);
  return check_region(REGION_COUNT, values);
}

static const regraft_error *describe(const struct port *port, const i64 *sizes, regraft_tensor *tensor) {
  static const i64 zeros[@name@_size_count + 1];
  i64 values[VALUE_COUNT];
  if (!tensor) FAIL(BAD_ARGUMENT, "the place for the description is null");
  if (sizes) TRY(accept_sizes(sizes, values)); else evaluate(zeros, values);
  *tensor = (regraft_tensor){.name = port->name, .type = port->type, .rank = port->rank, .bytes = values[port->bytes]};
  for (u32 axis = 0; axis < port->rank; axis++) {
    tensor->dims[axis] = values[port->axes[axis].value];
    tensor->sizes[axis] = port->axes[axis].size;
    if (!sizes && !port->axes[axis].is_fixed) tensor->dims[axis] = tensor->bytes = -1;
  }
  return NULL;
}

const regraft_error *@name@_describe_input(int32_t index, const int64_t *sizes, regraft_tensor *tensor) {
  if (index < 0 || index >= @name@_input_count) FAIL(BAD_ARGUMENT, "the model has no such input");
  return describe(&input_ports[index], sizes, tensor);
}

const regraft_error *@name@_describe_output(int32_t index, const int64_t *sizes, regraft_tensor *tensor) {
  if (index < 0 || index >= @name@_output_count) FAIL(BAD_ARGUMENT, "the model has no such output");
  return describe(&output_ports[index], sizes, tensor);
}

struct layout { i64 scratch_bytes, local_bytes, bytes; };

/* Gives each buffer the lowest gap among those that are still needed, and notes it in `table` if there is one. */
static i64 place_scratch(const i64 *values, char *base, void **table) {
  struct { i64 start, end; u32 last; } live[MOST_LIVE + 1];
  int count = 0;
  i64 top = 0;
  for (const struct scratch *buffer = scratches; buffer < scratches + SCRATCH_COUNT && top <= MOST_BYTES; buffer++) {
    /* One whose size is invalid belongs to a region that is not allowed to run. */
    const i64 bytes = round_up(max_i64(values[buffer->bytes], 1), ALIGNMENT);
    int kept = 0, place = 0;
    for (int index = 0; index < count; index++) {
      if (live[index].last >= buffer->first) live[kept++] = live[index];
    }
    i64 start = 0;
    for (; place < kept && start + bytes > live[place].start; place++) start = live[place].end;
    memmove(live + place + 1, live + place, (kept - place) * sizeof *live);
    live[place].start = start, live[place].end = start + bytes, live[place].last = buffer->last;
    count = kept + 1;
    top = max_i64(top, start + bytes);
    if (table) table[buffer->slot] = base + start;
  }
  return top;
}

static const regraft_error *lay_out(const @name@_handle *handle, const i64 *sizes, i64 *values, struct layout *layout);

const regraft_error *@name@_workspace_bytes(const @name@_handle *handle, const int64_t *sizes, size_t *bytes) {
  i64 values[VALUE_COUNT];
  struct layout layout;
  if (!bytes) FAIL(BAD_ARGUMENT, "the place for the bytes is null");
  TRY(lay_out(handle, sizes, values, &layout));
  *bytes = layout.bytes;
  return NULL;
}

static int overlap(const void *one, size_t one_bytes, const void *other, size_t other_bytes) {
  const uintptr_t a = (uintptr_t)one, b = (uintptr_t)other;
  return one_bytes && other_bytes && (a < b ? b - a < one_bytes : a - b < other_bytes);
}

static const regraft_error *check_buffers(const i64 *values, const regraft_input *inputs, const regraft_output *outputs,
    const void *workspace, size_t workspace_bytes) {
  if ((@name@_input_count && !inputs) || (@name@_output_count && !outputs)) FAIL(BAD_ARGUMENT, "the inputs or the outputs are null");
  for (int index = 0; index < @name@_input_count; index++) {
    const void *data = inputs[index].data;
    const size_t bytes = values[input_ports[index].bytes];
    if (inputs[index].bytes != bytes) FAIL(BAD_ARGUMENT, "an input does not have the bytes that its shape takes");
    if (bytes && (!data || (uintptr_t)data % input_ports[index].element_bytes)) FAIL(BAD_ARGUMENT, "an input is null or misaligned");
    if (overlap(data, bytes, workspace, workspace_bytes)) FAIL(BAD_ARGUMENT, "an input overlaps the workspace");
  }
  for (int index = 0; index < @name@_output_count; index++) {
    const void *data = outputs[index].data;
    const size_t bytes = values[output_ports[index].bytes];
    if (outputs[index].bytes < bytes) FAIL(BAD_ARGUMENT, "an output has too little room");
    if (bytes && (!data || (uintptr_t)data % output_ports[index].element_bytes)) FAIL(BAD_ARGUMENT, "an output is null or misaligned");
    int overlaps = overlap(data, bytes, workspace, workspace_bytes);
    for (int input = 0; input < @name@_input_count; input++) overlaps |= overlap(data, bytes, inputs[input].data, inputs[input].bytes);
    for (int other = 0; other < index; other++) overlaps |= overlap(data, bytes, outputs[other].data, values[output_ports[other].bytes]);
    if (overlaps) FAIL(BAD_ARGUMENT, "an output overlaps another buffer");
  }
  return NULL;
}

static const regraft_error *check_memory(const i64 *values, const struct layout *layout, const regraft_input *inputs,
    const regraft_output *outputs, const void *workspace, size_t workspace_bytes) {
  if (!workspace || workspace_bytes < (size_t)layout->bytes) FAIL(BAD_ARGUMENT, "the workspace is null or too small");
  return check_buffers(values, inputs, outputs, workspace, layout->bytes);
}

static char *aligned(void *workspace) { return (char *)workspace + -(uintptr_t)workspace % ALIGNMENT; }

static void place_buffers(const @name@_handle *handle, const i64 *values, const regraft_input *inputs,
    const regraft_output *outputs, char *scratch, void **table) {
  place_scratch(values, scratch, table);
  for (int index = 0; index < @name@_input_count; index++) table[input_ports[index].slot] = (void *)inputs[index].data;
  for (int index = 0; index < @name@_output_count; index++) table[output_ports[index].slot] = outputs[index].data;
  for (int index = 0; index < CONSTANT_COUNT; index++) table[constants[index].slot] = (void *)(handle->device.weights + constants[index].offset);
}
