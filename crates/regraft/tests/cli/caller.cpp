// Holds two compiled models to what their headers promise.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>
#include <thread>
#include <vector>

#include "product/product.h"
#include "sums/sums.h"

#define EXPECT(condition) ((condition) ? (void)0 : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::exit(1)))

static std::atomic<int> allocations;

extern "C" void *__real_aligned_alloc(size_t alignment, size_t bytes);
extern "C" void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
  allocations++;
  return __real_aligned_alloc(alignment, bytes);
}

static bool is_bad_argument(const regraft_error *error) { return error && error->code == REGRAFT_BAD_ARGUMENT; }

static std::vector<float> multiply(product_handle *handle, int64_t rows, char dirt) {
  std::vector<float> x(rows * 64), y(rows * 64);
  for (size_t index = 0; index < x.size(); index++) x[index] = float(index * 7919 % 101) / 400;
  size_t bytes;
  EXPECT(!product_workspace_bytes(handle, &rows, &bytes));
  // It needs neither alignment nor contents.
  std::vector<char> workspace(bytes + 1, dirt);
  const regraft_input input = {x.data(), 4 * x.size()};
  const regraft_output output = {y.data(), 4 * y.size()};
  EXPECT(!product_run(handle, &rows, &input, &output, workspace.data() + 1, bytes));
  return y;
}

static void threads_agree_and_then_rest() {
  product_handle *alone, *shared;
  regraft_options options = {};
  options.threads = 3;
  EXPECT(!product_open(&alone, "product/product.weights", nullptr));
  EXPECT(!product_open(&shared, "product/product.weights", &options));
  const int after_opening = allocations;
  std::vector<std::thread> callers;
  for (int64_t rows : {150, 151, 233, 1}) {
    callers.emplace_back([=] {
      const std::vector<float> expected = multiply(alone, rows, 0);
      EXPECT(expected.back() > 0);
      for (int call = 0; call < 30; call++) EXPECT(multiply(shared, rows, -1) == expected);
    });
  }
  for (std::thread &caller : callers) caller.join();
  EXPECT(after_opening > 0 && allocations == after_opening);

  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  EXPECT(std::clock() - before < CLOCKS_PER_SEC / 200);
  EXPECT(multiply(shared, 150, 1) == multiply(alone, 150, 2));
  product_close(shared);
  product_close(alone);
}

static void mistakes_are_errors() {
  alignas(64) static char weights[4096];
  std::ifstream file("sums/sums.weights", std::ios::binary);
  const size_t length = file.read(weights, sizeof weights).gcount();
  sums_handle *handle;
  regraft_options options = {};
  options.reserved[14] = 1;
  EXPECT(is_bad_argument(sums_open_memory(&handle, weights, length, &options)) && !handle);
  EXPECT(is_bad_argument(sums_open_memory(&handle, weights + 8, length, nullptr)));
  EXPECT(!sums_open_memory(&handle, weights, length, nullptr));

  const int64_t rows = 2;
  regraft_tensor tensor;
  EXPECT(!sums_describe_input(0, nullptr, &tensor) && !std::strcmp(tensor.name, "pixels") && tensor.type == REGRAFT_F32);
  EXPECT(tensor.rank == 2 && tensor.bytes == -1 && tensor.dims[0] == -1 && tensor.dims[1] == 2);
  EXPECT(tensor.sizes[0] == 0 && tensor.sizes[1] == -1);
  EXPECT(!sums_describe_output(0, &rows, &tensor) && tensor.bytes == 8 && tensor.dims[0] == 2);
  EXPECT(is_bad_argument(sums_describe_output(sums_output_count, &rows, &tensor)));

  size_t bytes;
  EXPECT(!sums_workspace_bytes(handle, &rows, &bytes));
  std::vector<char> workspace(bytes);
  float pixels[] = {1, 2, 3, 4}, logits[3];
  const auto run = [&](regraft_input input, regraft_output output, size_t room) {
    return sums_run(handle, &rows, &input, &output, workspace.data(), room);
  };
  EXPECT(!run({pixels, 16}, {logits, 12}, bytes) && logits[0] == 6 && logits[1] == 14);
  EXPECT(is_bad_argument(run({pixels, 12}, {logits, 8}, bytes)));
  EXPECT(is_bad_argument(run({nullptr, 16}, {logits, 8}, bytes)));
  EXPECT(is_bad_argument(run({pixels, 16}, {logits, 7}, bytes)));
  EXPECT(is_bad_argument(run({pixels, 16}, {(char *)logits + 1, 8}, bytes)));
  EXPECT(is_bad_argument(run({pixels, 16}, {pixels + 2, 8}, bytes)));
  EXPECT(is_bad_argument(run({pixels, 16}, {workspace.data(), 8}, bytes)));
  EXPECT(is_bad_argument(run({pixels, 16}, {logits, 8}, bytes - 1)));
  EXPECT(is_bad_argument(sums_workspace_bytes(handle, nullptr, &bytes)));
  EXPECT(is_bad_argument(sums_workspace_bytes(nullptr, &rows, &bytes)));
  sums_close(handle);
  sums_close(nullptr);
}

int main() {
  threads_agree_and_then_rest();
  mistakes_are_errors();
}
