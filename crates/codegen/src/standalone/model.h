/* A model compiled by regraft. This header is for C99 and later, and for C++.

@summary@*/
#ifndef REGRAFT_MODEL_@name@_H
#define REGRAFT_MODEL_@name@_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* All models share these types, whichever release compiled them. Later ones may add codes and element types, but
   no number, field or meaning will change. */
#ifndef REGRAFT_TYPES_1
#define REGRAFT_TYPES_1

#define REGRAFT_MAX_RANK 16

typedef enum regraft_code {
  /* A null or misaligned pointer, a buffer of the wrong length, buffers that overlap, or an unknown option. */
  REGRAFT_BAD_ARGUMENT = 1,
  /* The weights cannot be read, are damaged, or were not written with this code. */
  REGRAFT_BAD_WEIGHTS = 2,
  /* The model is not valid for these run-time sizes, or they are too large. */
  REGRAFT_BAD_SIZES = 3,
  /* The data led to an index out of range, an integer division by zero or a failed check, or to an infinity or a NaN
     in a convolution by Winograd's method. */
  REGRAFT_BAD_VALUE = 4,
  /* The system has no memory or no thread to give. */
  REGRAFT_NO_RESOURCES = 5,
  /* The device is missing, has failed, or lacks the instructions that the code was built for. */
  REGRAFT_BAD_DEVICE = 6
} regraft_code;

/* A function returns null if it succeeds, and else one of these. It lasts as long as the program. */
typedef struct regraft_error {
  /* A regraft_code. */
  int32_t code;
  const char *message;
  /* The names of the model's nodes among which the cause lies; empty if there are none. */
  const char *nodes;
} regraft_error;

/* The numbers are TensorFlow's. A boolean is a byte, which has to be 0 or 1. */
typedef enum regraft_type {
  REGRAFT_F32 = 1, REGRAFT_F64 = 2, REGRAFT_BOOL = 10,
  REGRAFT_I8 = 6, REGRAFT_I16 = 5, REGRAFT_I32 = 3, REGRAFT_I64 = 9,
  REGRAFT_U8 = 4, REGRAFT_U16 = 17, REGRAFT_U32 = 22, REGRAFT_U64 = 23
} regraft_type;

/* Describes an input or an output. Its elements lie in row-major order, without gaps. */
typedef struct regraft_tensor {
  const char *name;
  /* A regraft_type. */
  int32_t type;
  int32_t rank;
  /* -1 for whatever depends on run-time sizes that were not given. */
  int64_t bytes;
  int64_t dims[REGRAFT_MAX_RANK];
  /* By axis, the run-time size that it equals, or else -1. */
  int32_t sizes[REGRAFT_MAX_RANK];
} regraft_tensor;

/* `data` is aligned for its element type, and may be null if there are no elements. */
typedef struct regraft_input { const void *data; size_t bytes; } regraft_input;
typedef struct regraft_output { void *data; size_t bytes; } regraft_output;

/* Start from all zeros, which are the defaults. */
typedef struct regraft_options {
  /* How many threads one run may use, the caller's among them. 0 is 1. Results do not depend on it. */
  int32_t threads;
  /* For options to come. Code that does not know one refuses it. */
  int32_t reserved[15];
} regraft_options;

#endif

/* The lengths of the arrays `inputs`, `outputs` and `sizes`. One of length 0 may be null. */
enum { @name@_input_count = @inputs@, @name@_output_count = @outputs@, @name@_size_count = @sizes@ };

/* The weights and the threads. Any number of threads may use one at once, each with a workspace of its own. */
typedef struct @name@_handle @name@_handle;

/* Reads and checks the file of weights. `options` may be null. After an error, `*handle` is null. */
const regraft_error *@name@_open(@name@_handle **handle, const char *path, const regraft_options *options);

/* The same, for that file's contents. They have to be aligned to 64 bytes, and to stay until the handle is closed. */
const regraft_error *@name@_open_memory(@name@_handle **handle, const void *weights, size_t bytes,
    const regraft_options *options);

/* Ends the threads and frees the memory. No run may be under way. It accepts null. */
void @name@_close(@name@_handle *handle);

/* Describe an input or an output for these run-time sizes, or for any if `sizes` is null. */
const regraft_error *@name@_describe_input(int32_t index, const int64_t *sizes, regraft_tensor *tensor);
const regraft_error *@name@_describe_output(int32_t index, const int64_t *sizes, regraft_tensor *tensor);

/* How large a workspace a run with these sizes needs. Smaller sizes do not always need less. */
const regraft_error *@name@_workspace_bytes(const @name@_handle *handle, const int64_t *sizes, size_t *bytes);

/* Computes the outputs, and allocates nothing. The same inputs give the same bits.

   An input has exactly the bytes that are described for it, and an output at least those. The workspace needs no
   alignment or contents, and keeps nothing between runs. Outputs and the workspace may overlap no other buffer.
   All of them are memory that the model's device can use. After an error, the outputs mean nothing. */
const regraft_error *@name@_run(@name@_handle *handle, const int64_t *sizes, const regraft_input *inputs,
    const regraft_output *outputs, void *workspace, size_t workspace_bytes);

#ifdef __cplusplus
}
#endif

#endif
