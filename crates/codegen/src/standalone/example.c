/* Runs the model once, on files of raw elements such as NumPy's `array.tofile` writes, or on zeros. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "@name@.h"

enum { INPUTS = @name@_input_count, OUTPUTS = @name@_output_count, SIZES = @name@_size_count };

static void quit(const char *message, const char *subject) {
  fprintf(stderr, "error: %s%s%s\n", message, *subject ? ": " : "", subject);
  exit(1);
}

static void check(const regraft_error *error) {
  if (error) quit(error->message, error->nodes);
}

@memory@

static int64_t number(const char *text) {
  char *end;
  errno = 0;
  const int64_t value = strtoll(text, &end, 10);
  if (errno || end == text || *end) quit("this is not a number", text);
  return value;
}

static void show(const char *role, int index, const regraft_tensor *tensor) {
  printf("%s %d [", role, index);
  for (int axis = 0; axis < tensor->rank; axis++) {
    if (axis) printf(", ");
    if (tensor->dims[axis] >= 0) printf("%" PRId64, tensor->dims[axis]);
    else if (tensor->sizes[axis] >= 0) printf("n%d", (int)tensor->sizes[axis]);
    else printf("?");
  }
  printf("] %s\n", tensor->name);
}

static int usage(const char *program) {
  regraft_tensor tensor;
  printf("usage: %s [--threads N] @name@.weights", program);
  for (int index = 0; index < SIZES; index++) printf(" n%d", index);
  printf(" [a file for each input, then for each output]\n");
  for (int index = 0; !@name@_describe_input(index, NULL, &tensor); index++) show("input", index, &tensor);
  for (int index = 0; !@name@_describe_output(index, NULL, &tensor); index++) show("output", index, &tensor);
  return 2;
}

static void read_file(const char *path, void *data, size_t bytes) {
  FILE *file = fopen(path, "rb");
  if (!file) quit(strerror(errno), path);
  if (fread(data, 1, bytes, file) != bytes || fgetc(file) != EOF) quit("the file does not fit the input's shape", path);
  fclose(file);
}

static void write_file(const char *path, const void *data, size_t bytes) {
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(data, 1, bytes, file) != bytes || fclose(file)) quit(strerror(errno), path);
}

int main(int argc, char **argv) {
  regraft_options options = {0};
  int next = 1;
  if (argc > 2 && strcmp(argv[1], "--threads") == 0) {
    const int64_t threads = number(argv[2]);
    options.threads = threads == (int32_t)threads ? (int32_t)threads : -1;
    next = 3;
  }
  const int files = argc - next - 1 - SIZES;
  if (files != 0 && files != INPUTS + OUTPUTS) return usage(argv[0]);

  @name@_handle *handle;
  check(@name@_open(&handle, argv[next++], &options));
  int64_t sizes[SIZES + 1] = {0};
  for (int index = 0; index < SIZES; index++) sizes[index] = number(argv[next++]);
  size_t workspace_bytes;
  check(@name@_workspace_bytes(handle, sizes, &workspace_bytes));
  void *workspace = zeros(workspace_bytes);

  regraft_tensor tensor;
  regraft_input inputs[INPUTS + 1] = {{0}};
  regraft_output outputs[OUTPUTS + 1] = {{0}};
  for (int index = 0; index < INPUTS; index++) {
    check(@name@_describe_input(index, sizes, &tensor));
    void *data = zeros(tensor.bytes);
    if (files) read_file(argv[next++], data, tensor.bytes);
    inputs[index] = (regraft_input){data, tensor.bytes};
  }
  for (int index = 0; index < OUTPUTS; index++) {
    check(@name@_describe_output(index, sizes, &tensor));
    outputs[index] = (regraft_output){zeros(tensor.bytes), tensor.bytes};
  }

  check(@name@_run(handle, sizes, inputs, outputs, workspace, workspace_bytes));

  for (int index = 0; index < OUTPUTS; index++) {
    check(@name@_describe_output(index, sizes, &tensor));
    show("output", index, &tensor);
    if (files) write_file(argv[next++], outputs[index].data, outputs[index].bytes);
    release(outputs[index].data);
  }
  for (int index = 0; index < INPUTS; index++) release(inputs[index].data);
  release(workspace);
  @name@_close(handle);
  return 0;
}
