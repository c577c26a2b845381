/* How the driver reaches the kernels. */
#ifndef DRIVER_LINKAGE
#define DRIVER_LINKAGE
#endif

struct call {
  int (*function)(void *const *table, const u32 *slots, const i64 *sizes, i64 begin, i64 end, void *local);
  const u32 *slots;
};

/* What a run's sizes make of one call. */
struct launch {
  i64 tasks;
  flag is_handed_over;
};

struct run {
  void *const *table;
  const i64 *sizes;
  /* By call. */
  const struct launch *launches;
  /* By region, whether the sizes meet its requirements. */
  const flag *allowed;
  /* The calling thread's own memory. */
  void *local;
  /* Has `do_tasks` do all the tasks of a call, on any threads. Nonzero if one failed. */
  int (*hand_over)(const struct run *run, u32 call);
  const void *context;
};
