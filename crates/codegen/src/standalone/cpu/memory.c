static void *zeros(size_t bytes) {
  void *memory = calloc(bytes ? bytes : 1, 1);
  if (!memory) quit("there is not enough memory", "");
  return memory;
}

static void release(const void *memory) { free((void *)memory); }
