// A library for tests that stands in front of the OpenCL loader, and makes PoCL answer as other vendors' devices do.
//
// OPENCL_DYLIB_PATH selects the library. CLHOST_STAND_IN names imitations of devices.c, with commas between them, and
// each becomes a platform with one device. CLHOST_STAND_IN_KERNEL_GROUP lowers every kernel's largest group.
// The library is linked to the loader, so a function that it does not define is found there.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *key;
  // Without a platform, the device is PoCL's own in all but `wrong_fill`.
  const char *platform, *name, *vendor, *version;
  cl_device_type type;
  cl_ulong memory, local_memory;
  size_t group, sides[3];
  // A kernel's own largest group, without local memory and with it.
  size_t kernel_group, kernel_group_with_local;
  bool unified_memory, fp64, native_kernels;
  // What the compiler calls the source, and what it adds to the log of a failed build.
  const char *source_name, *failure;
  bool pedantic, counts_ticks, wrong_fill;
} imitation;

// The loader's own function of that name.
#define REAL(name) ((__typeof__(&name))real_function(#name))
void *real_function(const char *name);

const imitation *of_device(cl_device_id device);
const imitation *of_queue(cl_command_queue queue);

// The three arguments that every clGet...Info ends with.
typedef struct {
  size_t room;
  void *value;
  size_t *size;
} reply;

cl_int give(reply to, const void *value, size_t size);
cl_int give_text(reply to, const char *text);
cl_int give_number(reply to, cl_ulong number, size_t size);
#define GIVE(to, type, number) give_number(to, number, sizeof(type))
