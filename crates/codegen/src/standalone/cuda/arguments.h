
/* What every kernel takes. */
struct arguments {
  void *buffers[@buffers@];
  u32 *status;
  i32 sizes[@sizes@];
};
