
/* Threads for kernels that last microseconds: workers spin briefly between them, then sleep. */
#ifdef REGRAFT_NO_THREADS

struct pool { int threads; };

static int pool_start(struct pool *pool, int threads) {
  pool->threads = 1;
  return 0;
}

static void pool_stop(struct pool *pool) {}

static int pool_share(struct pool *pool, const struct run *run, u32 call, size_t local_bytes) {
  return do_tasks(run, call, 0, run->launches[call].tasks, run->local);
}

#else

#define SPIN_NANOSECONDS 500000
/* A thread takes its share in about this many parts, so that one that falls behind can be helped. */
#define PARTS 16

/* The state word: the number of workers inside the job, a bit for whether more may enter, and the job's number. */
#define JOB_OPEN ((u64)1 << 20)
#define JOB_INSIDE (JOB_OPEN - 1)
#define JOB_NEXT (JOB_OPEN << 1)

struct job {
  const struct run *run;
  u32 call;
  size_t local_bytes;
  atomic_int failed;
};

struct worker {
  /* How many of its own tasks have been taken. */
  _Alignas(128) _Atomic i64 taken;
  struct pool *pool;
  pthread_t thread;
};

struct pool {
  _Alignas(128) _Atomic u64 state;
  /* On the caller's stack, and valid for as long as the state is open or anyone is inside. */
  _Alignas(128) struct job *job;
  /* The first stands for the caller. */
  struct worker *workers;
  int threads;
  atomic_int is_busy, is_stopping, sleepers;
  pthread_mutex_t mutex;
  pthread_cond_t wake;
};

static i64 nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (i64)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Spins, and now and then yields in case the awaited thread needs this core. True when it yielded. */
static int wait_briefly(u32 *count) {
  if (++*count % 512 == 0) {
    sched_yield();
    return 1;
  }
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
  return 0;
}

/* A thread starts on the same stretch of every kernel, whose input it is likely to have in its own cache. */
static void take_part(struct pool *pool, struct job *job, int index) {
  const i64 tasks = job->run->launches[job->call].tasks, threads = pool->threads;
  const i64 share = (tasks - 1) / threads + 1, step = (tasks - 1) / (threads * PARTS) + 1;
  void *local = (char *)job->run->local + index * job->local_bytes;
  for (int turn = 0; turn < threads; turn++) {
    const i64 owner = (index + turn) % threads, end = min_i64(tasks, (owner + 1) * share);
    _Atomic i64 *taken = &pool->workers[owner].taken;
    for (i64 start; (start = owner * share + atomic_fetch_add_explicit(taken, step, memory_order_relaxed)) < end;) {
      if (do_tasks(job->run, job->call, start, min_i64(end, start + step), local)) job->failed = 1;
    }
  }
}

static int is_new_job(u64 state, u64 done) { return state & JOB_OPEN && state / JOB_NEXT != done; }

static void sleep_until_needed(struct pool *pool, u64 done) {
  pthread_mutex_lock(&pool->mutex);
  pool->sleepers++;
  if (!is_new_job(pool->state, done) && !pool->is_stopping) pthread_cond_wait(&pool->wake, &pool->mutex);
  pool->sleepers--;
  pthread_mutex_unlock(&pool->mutex);
}

static void wake_sleepers(struct pool *pool) {
  pthread_mutex_lock(&pool->mutex);
  pthread_cond_broadcast(&pool->wake);
  pthread_mutex_unlock(&pool->mutex);
}

static void *work(void *argument) {
  struct worker *worker = argument;
  struct pool *pool = worker->pool;
  u64 done = 0;
  u32 waited = 0;
  for (i64 idle_since = nanoseconds(); !pool->is_stopping;) {
    u64 state = atomic_load_explicit(&pool->state, memory_order_relaxed);
    if (!is_new_job(state, done)) {
      if (!wait_briefly(&waited) || nanoseconds() - idle_since < SPIN_NANOSECONDS) continue;
      sleep_until_needed(pool, done);
      idle_since = nanoseconds();
    } else if (atomic_compare_exchange_weak(&pool->state, &state, state + 1)) {
      take_part(pool, pool->job, worker - pool->workers);
      pool->state--;
      done = state / JOB_NEXT;
      idle_since = nanoseconds();
    }
  }
  return NULL;
}

static void pool_stop(struct pool *pool) {
  pool->is_stopping = 1;
  wake_sleepers(pool);
  for (int index = 1; index < pool->threads; index++) pthread_join(pool->workers[index].thread, NULL);
  pthread_cond_destroy(&pool->wake);
  pthread_mutex_destroy(&pool->mutex);
  free(pool->workers);
}

/* Nonzero if the system refuses. The pool has to be stopped either way. */
static int pool_start(struct pool *pool, int threads) {
  *pool = (struct pool){.threads = 1, .mutex = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
  pool->workers = aligned_alloc(_Alignof(struct worker), threads * sizeof *pool->workers);
  if (!pool->workers) return 1;
  for (; pool->threads < threads; pool->threads++) {
    struct worker *worker = &pool->workers[pool->threads];
    worker->pool = pool;
    if (pthread_create(&worker->thread, NULL, work, worker)) return 1;
  }
  return 0;
}

/* Does all the tasks of a call, which has some. While the pool has another caller's job, this thread does them. */
static int pool_share(struct pool *pool, const struct run *run, u32 call, size_t local_bytes) {
  if (atomic_exchange(&pool->is_busy, 1)) return do_tasks(run, call, 0, run->launches[call].tasks, run->local);
  struct job job = {run, call, local_bytes, 0};
  for (int index = 0; index < pool->threads; index++) {
    atomic_store_explicit(&pool->workers[index].taken, 0, memory_order_relaxed);
  }
  pool->job = &job;
  pool->state += JOB_NEXT | JOB_OPEN;
  if (pool->sleepers) wake_sleepers(pool);
  take_part(pool, &job, 0);
  /* Every task has been taken, so there is no need to wait for a worker that has not come yet. */
  pool->state &= ~JOB_OPEN;
  for (u32 waited = 0; pool->state & JOB_INSIDE;) wait_briefly(&waited);
  atomic_store_explicit(&pool->is_busy, 0, memory_order_release);
  return job.failed;
}

#endif
