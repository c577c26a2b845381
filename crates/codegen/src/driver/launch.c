/* Does some tasks of one call. */
DRIVER_LINKAGE int do_tasks(const struct run *run, u32 call, i64 begin, i64 end, void *local) {
  const u64 mode = float_mode();
  set_float_mode(mode | FLUSH_SUBNORMALS);
  const int status = calls[call].function(run->table, calls[call].slots, run->sizes, begin, end, local);
  set_float_mode(mode);
  return status;
}

/* The callback is not generated code, so it gets the mode that the caller had. */
static __attribute__((noinline)) int hand_over(const struct run *run, u64 mode, u32 call) {
  set_float_mode(mode);
  const int status = run->hand_over(run, call);
  set_float_mode(mode | FLUSH_SUBNORMALS);
  return status;
}

/* Where `call` is a literal, this is a direct call. */
INLINE int launch(const struct run *run, u64 mode, u32 call) {
  if (run->launches[call].is_handed_over) return hand_over(run, mode, call);
  return calls[call].function(run->table, calls[call].slots, run->sizes, 0, run->launches[call].tasks, run->local);
}

/* The same, from the last task to the first. */
INLINE int launch_backward(const struct run *run, u64 mode, u32 call) {
  if (run->launches[call].is_handed_over) return hand_over(run, mode, call);
  for (i64 task = run->launches[call].tasks; task > 0; task--) {
    if (calls[call].function(run->table, calls[call].slots, run->sizes, task - 1, task, run->local)) return 1;
  }
  return 0;
}

/* Zero, or one more than the call that failed. */
static __attribute__((noinline, unused)) int launch_each(const struct run *run, u64 mode, u32 first, u32 last) {
  for (u32 call = first; call <= last; call++) {
    if (launch(run, mode, call)) return call + 1;
  }
  return 0;
}

#define LAUNCH(call) if (launch(run, mode, call)) return call + 1
#define LAUNCH_TO_AND_FRO(call) if (is_odd ? launch_backward(run, mode, call) : launch(run, mode, call)) return call + 1
#define LAUNCH_EACH(first, last) do { const int status = launch_each(run, mode, first, last); if (status) return status; } while (0)
#define REQUIRE(region) if (!run->allowed[region]) return -region - 1
#define HOLDS(slot) (*(const flag *)run->table[slot])

static __attribute__((noinline)) int take_steps(const struct run *run, u64 mode);

/* Zero, or one more than the call that failed, or minus one more than the region that was not allowed. */
DRIVER_LINKAGE int drive(const struct run *run) {
  const u64 mode = float_mode();
  set_float_mode(mode | FLUSH_SUBNORMALS);
  const int status = take_steps(run, mode);
  set_float_mode(mode);
  return status;
}
