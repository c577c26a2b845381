/* Runs CUDA kernels on the CPU: one block after another, with a fiber for each thread.

   A thread runs alone from one barrier to the next, so a missing barrier gives wrong values. Every other block takes
   its threads backward, which shows those that the usual order would hide. */
#pragma once
#include <setjmp.h>
#include <stdio.h>
#include <ucontext.h>

#include "cuda_runtime_api.h"

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))

/* As on a GPU, a misaligned access faults. */
typedef float float4_vector __attribute__((vector_size(16)));
union float4 {
  float4_vector all;
  struct { float x, y, z, w; };
  float4(float4_vector all) : all(all) {}
  float4(const float4 &other) : all(*(const volatile float4_vector *)&other.all) {}
  void operator=(const float4 &other) { *(volatile float4_vector *)&all = other.all; }
};
static inline float4 make_float4(float x, float y, float z, float w) { return float4_vector{x, y, z, w}; }
static inline float __fmul_rn(float x, float y) { return x * y; }
static inline double __dmul_rn(double x, double y) { return x * y; }

struct dim3 {
  unsigned x;
  dim3(unsigned x = 0) : x(x) {}
};
static dim3 blockIdx, threadIdx;

namespace shim {
enum { THREADS = 256, STACK_BYTES = 1 << 16 };
static jmp_buf scheduler, fibers[THREADS];
static unsigned finished;
static void (*kernel)(void *function, void *argument);
static void *function, *argument;

/* _longjmp is many times faster than swapcontext, which asks the system for the signal mask. */
static __attribute__((noinline)) void pause() {
  if (!_setjmp(fibers[threadIdx.x])) _longjmp(scheduler, 1);
}

static __attribute__((noinline)) void resume(unsigned thread) {
  threadIdx.x = thread;
  if (!_setjmp(scheduler)) _longjmp(fibers[thread], 1);
}

static void fiber() {
  for (;; finished++) {
    pause();
    kernel(function, argument);
  }
}

static __attribute__((noinline)) void start(unsigned thread) {
  alignas(64) static char stacks[THREADS][STACK_BYTES + 320];
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[thread], context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&context, fiber, 0);
  threadIdx.x = thread;
  if (!_setjmp(scheduler)) setcontext(&context);
}

static void run_block() {
  for (finished = 0; finished < THREADS;) {
    for (unsigned turn = 0; turn < THREADS; turn++) resume(blockIdx.x % 2 ? THREADS - 1 - turn : turn);
    if (finished % THREADS) fputs("only some threads of a block reach a barrier\n", stderr), abort();
  }
}
}

static inline void __syncthreads() { shim::pause(); }

template <class Argument>
static cudaError_t cudaLaunchKernel(void (*kernel)(Argument), dim3 blocks, dim3 threads, void **arguments, size_t, int) {
  static bool is_started;
  if (threads.x != shim::THREADS) abort();
  for (unsigned thread = 0; thread < threads.x && !is_started; thread++) shim::start(thread);
  is_started = true;
  shim::function = (void *)kernel, shim::argument = arguments[0];
  shim::kernel = [](void *function, void *argument) { ((void (*)(Argument))function)(*(Argument *)argument); };
  for (blockIdx.x = 0; blockIdx.x < blocks.x; blockIdx.x++) shim::run_block();
  return cudaSuccess;
}
