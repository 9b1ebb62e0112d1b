// The imitations, and what their platforms and devices say of themselves.
#include "stand_in.h"
#include <dlfcn.h>
#include <pthread.h>

#define GIB(count) ((cl_ulong)(count) << 30)

// The kernels' own limits depend on the kernel in a real driver. These are low so that the tests meet them.
// clang-format off
static const imitation IMITATIONS[] = {
    {.key = "m1", .platform = "Apple", .name = "Apple M1", .vendor = "Apple", .version = "OpenCL 1.2",
     .type = CL_DEVICE_TYPE_GPU, .memory = GIB(10), .local_memory = 32 << 10, .unified_memory = true,
     .group = 256, .sides = {256, 256, 256}, .kernel_group = 256, .kernel_group_with_local = 256,
     .source_name = "program_source", .pedantic = true, .counts_ticks = true, .wrong_fill = true},
    {.key = "apple-cpu", .platform = "Apple", .name = "Intel(R) Core(TM) i7", .vendor = "Intel", .version = "OpenCL 1.2",
     .type = CL_DEVICE_TYPE_CPU, .memory = GIB(16), .local_memory = 32 << 10, .unified_memory = true,
     .group = 1024, .sides = {1024, 1, 1}, .kernel_group = 128, .kernel_group_with_local = 1,
     .fp64 = true, .native_kernels = true, .source_name = "<program source>", .pedantic = true},
    {.key = "amd", .platform = "AMD Accelerated Parallel Processing", .name = "gfx1030",
     .vendor = "Advanced Micro Devices, Inc.", .version = "OpenCL 2.0",
     .type = CL_DEVICE_TYPE_GPU, .memory = GIB(8), .local_memory = 64 << 10,
     .group = 256, .sides = {1024, 1024, 1024}, .kernel_group = 256, .kernel_group_with_local = 256,
     .fp64 = true, .source_name = "/tmp/comgr-3f9a1c/input/CompileSource",
     .failure = "Error: Failed to compile source (from CL or HIP source to LLVM IR).\n"},
    {.key = "intel-gpu", .platform = "Intel(R) OpenCL Graphics", .name = "Intel(R) Iris(R) Xe Graphics",
     .vendor = "Intel(R) Corporation", .version = "OpenCL 3.0 NEO",
     .type = CL_DEVICE_TYPE_GPU, .memory = GIB(6), .local_memory = 64 << 10, .unified_memory = true,
     .group = 512, .sides = {512, 512, 512}, .kernel_group = 128, .kernel_group_with_local = 64, .source_name = "1"},
    // The card of "amd" again, through Direct3D, which counts the host's memory as the card's.
    {.key = "on12", .platform = "OpenCLOn12", .name = "AMD Radeon RX 6800", .vendor = "Microsoft",
     .version = "OpenCL 1.2 D3D12 Implementation",
     .type = CL_DEVICE_TYPE_GPU, .memory = GIB(24), .local_memory = 32 << 10,
     .group = 1024, .sides = {1024, 1024, 64}, .kernel_group = 1024, .kernel_group_with_local = 1024,
     .source_name = "source.cl"},
    {.key = "wrong-fill", .wrong_fill = true},
};
// clang-format on

#define KNOWN (sizeof IMITATIONS / sizeof *IMITATIONS)

// What CLHOST_STAND_IN names. Each has one of PoCL's devices to itself.
static struct {
  const imitation *imitation;
  cl_platform_id platform;
  cl_device_id device;
} listed[KNOWN];
static cl_uint count;

static void stop(const char *problem, const char *subject) {
  fprintf(stderr, "the stand-in %s%s\n", problem, subject);
  _Exit(70);
}

void *real_function(const char *name) {
  void *function = dlsym(RTLD_NEXT, name);
  if (!function)
    stop("finds nothing in the loader called ", name);
  return function;
}

static void read_choice(void) {
  char *keys = strdup(getenv("CLHOST_STAND_IN") ? getenv("CLHOST_STAND_IN") : ""), *rest = keys;
  for (const char *key; (key = strsep(&rest, ",")) && count < KNOWN; count++) {
    for (size_t i = 0; i < KNOWN; i++)
      if (!strcmp(IMITATIONS[i].key, key))
        listed[count].imitation = &IMITATIONS[i];
    if (!listed[count].imitation)
      stop("has no imitation for CLHOST_STAND_IN=", key);
  }
  free(keys);
}

static void find_devices(void) {
  read_choice();
  char kinds[KNOWN * sizeof " pthread"] = "pthread";
  for (cl_uint i = 1; i < count; i++)
    strcat(kinds, " pthread");
  if (count > 1)
    setenv("POCL_DEVICES", kinds, 1);
  cl_platform_id pocl;
  cl_device_id devices[KNOWN];
  cl_uint found = 0;
  if (REAL(clGetPlatformIDs)(1, &pocl, NULL) ||
      REAL(clGetDeviceIDs)(pocl, CL_DEVICE_TYPE_ALL, count, devices, &found) || found < count)
    stop("needs PoCL as the first driver: ", "set OCL_ICD_VENDORS=pocl.icd");
  for (cl_uint i = 0; i < count; i++) {
    // The first keeps a handle that the loader knows, so that it can be a property of a context.
    listed[i].platform = i == 0 ? pocl : (cl_platform_id)&listed[i];
    listed[i].device = devices[i];
  }
}

static void set_up(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_devices);
}

// The place in `listed` of a platform or a device.
static cl_uint place_of(const void *handle) {
  set_up();
  for (cl_uint i = 0; i < count; i++)
    if (handle == listed[i].platform || handle == listed[i].device)
      return i;
  return 0;
}

const imitation *of_device(cl_device_id device) { return listed[place_of(device)].imitation; }

const imitation *of_queue(cl_command_queue queue) {
  cl_device_id device = NULL;
  REAL(clGetCommandQueueInfo)(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
  return of_device(device);
}

cl_int give(reply to, const void *value, size_t size) {
  if (to.value && to.room < size)
    return CL_INVALID_VALUE;
  if (to.value)
    memcpy(to.value, value, size);
  if (to.size)
    *to.size = size;
  return CL_SUCCESS;
}

cl_int give_text(reply to, const char *text) { return give(to, text, strlen(text) + 1); }

cl_int give_number(reply to, cl_ulong number, size_t size) {
  cl_uint narrow = (cl_uint)number;
  return size == sizeof narrow ? give(to, &narrow, size) : give(to, &number, size);
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *found) {
  set_up();
  for (cl_uint i = 0; platforms && i < count && i < room; i++)
    platforms[i] = listed[i].platform;
  if (found)
    *found = count;
  return CL_SUCCESS;
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info what, size_t room, void *value, size_t *size) {
  const imitation *it = listed[place_of(platform)].imitation;
  reply to = {room, value, size};
  if (it->platform && what == CL_PLATFORM_NAME)
    return give_text(to, it->platform);
  if (it->platform && what == CL_PLATFORM_VENDOR)
    return give_text(to, it->vendor);
  if (it->platform && what == CL_PLATFORM_VERSION)
    return give_text(to, it->version);
  return REAL(clGetPlatformInfo)(listed[0].platform, what, room, value, size);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices,
                      cl_uint *found) {
  cl_uint place = place_of(platform);
  const imitation *it = listed[place].imitation;
  if (!(type & (CL_DEVICE_TYPE_DEFAULT | (it->platform ? it->type : CL_DEVICE_TYPE_CPU))))
    return CL_DEVICE_NOT_FOUND;
  if (devices && room > 0)
    *devices = listed[place].device;
  if (found)
    *found = 1;
  return CL_SUCCESS;
}

#define EXTENSIONS                                                                                                     \
  "cl_khr_byte_addressable_store cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics "               \
  "cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics cl_khr_3d_image_writes"

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t room, void *value, size_t *size) {
  const imitation *it = of_device(device);
  reply to = {room, value, size};
  if (what == CL_DEVICE_PLATFORM)
    return give(to, &listed[place_of(device)].platform, sizeof(cl_platform_id));
  switch (it->platform ? what : 0) {
  case CL_DEVICE_NAME:
    return give_text(to, it->name);
  case CL_DEVICE_VENDOR:
    return give_text(to, it->vendor);
  case CL_DEVICE_VERSION:
    return give_text(to, it->version);
  case CL_DEVICE_EXTENSIONS:
    return give_text(to, it->fp64 ? EXTENSIONS " cl_khr_fp64" : EXTENSIONS);
  case CL_DEVICE_TYPE:
    return GIVE(to, cl_device_type, it->type);
  case CL_DEVICE_GLOBAL_MEM_SIZE:
    return GIVE(to, cl_ulong, it->memory);
  case CL_DEVICE_LOCAL_MEM_SIZE:
    return GIVE(to, cl_ulong, it->local_memory);
  case CL_DEVICE_MAX_WORK_GROUP_SIZE:
    return GIVE(to, size_t, it->group);
  case CL_DEVICE_MAX_WORK_ITEM_SIZES:
    return give(to, it->sides, sizeof it->sides);
  case CL_DEVICE_HOST_UNIFIED_MEMORY:
    return GIVE(to, cl_bool, it->unified_memory);
  case CL_DEVICE_EXECUTION_CAPABILITIES:
    return GIVE(to, cl_device_exec_capabilities, CL_EXEC_KERNEL | (it->native_kernels ? CL_EXEC_NATIVE_KERNEL : 0));
  case CL_DEVICE_DOUBLE_FP_CONFIG:
    if (!it->fp64)
      return GIVE(to, cl_device_fp_config, 0);
  }
  return REAL(clGetDeviceInfo)(device, what, room, value, size);
}
