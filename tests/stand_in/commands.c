// Commands, held to the limits that the imitation states, and with its faults.
#include "stand_in.h"

static cl_ulong local_memory_of(cl_kernel kernel, cl_device_id device) {
  cl_ulong bytes = 0;
  REAL(clGetKernelWorkGroupInfo)(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof bytes, &bytes, NULL);
  return bytes;
}

// The answer is the same before and after the kernel's arguments are set.
static bool uses_local_memory(cl_kernel kernel, cl_device_id device) {
  cl_kernel_arg_address_qualifier space;
  for (cl_uint i = 0; !clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, NULL); i++)
    if (space == CL_KERNEL_ARG_ADDRESS_LOCAL)
      return true;
  return local_memory_of(kernel, device) > 0;
}

static size_t largest_group(cl_kernel kernel, cl_device_id device) {
  const imitation *it = of_device(device);
  size_t most = uses_local_memory(kernel, device) ? it->kernel_group_with_local : it->kernel_group, sides[3] = {0};
  const char *lowered = getenv("CLHOST_STAND_IN_KERNEL_GROUP");
  if (lowered && strtoul(lowered, NULL, 10) < most)
    most = strtoul(lowered, NULL, 10);
  // A compiler makes a kernel fit the group that its source requires.
  REAL(clGetKernelWorkGroupInfo)(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof sides, sides, NULL);
  size_t required = sides[0] * sides[1] * sides[2];
  return required > most && required <= it->group ? required : most;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what, size_t room,
                                void *value, size_t *size) {
  if (what != CL_KERNEL_WORK_GROUP_SIZE || !of_device(device)->platform)
    return REAL(clGetKernelWorkGroupInfo)(kernel, device, what, room, value, size);
  reply to = {room, value, size};
  return GIVE(to, size_t, largest_group(kernel, device));
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                              const size_t *global, const size_t *group, cl_uint count, const cl_event *waits,
                              cl_event *event) {
  cl_device_id device = NULL;
  clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
  const imitation *it = of_device(device);
  size_t chosen[3];
  if (it->platform && rank <= 3) {
    size_t room = largest_group(kernel, device);
    for (cl_uint i = 0; i < rank; i++) {
      // Left to choose, PoCL would go by its own limits.
      chosen[i] = group ? group[i] : room < it->sides[i] ? room : it->sides[i];
      while (!group && global[i] % chosen[i])
        chosen[i]--;
      if (chosen[i] > it->sides[i])
        return CL_INVALID_WORK_ITEM_SIZE;
      if (chosen[i] == 0 || chosen[i] > room)
        return CL_INVALID_WORK_GROUP_SIZE;
      room /= chosen[i];
    }
    if (local_memory_of(kernel, device) > it->local_memory)
      return CL_OUT_OF_RESOURCES;
    group = chosen;
  }
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, group, count, waits, event);
}

cl_int clEnqueueNativeKernel(cl_command_queue queue, void(CL_CALLBACK *function)(void *), void *block, size_t size,
                             cl_uint buffer_count, const cl_mem *buffers, const void **places, cl_uint count,
                             const cl_event *waits, cl_event *event) {
  const imitation *it = of_queue(queue);
  if (it->platform && !it->native_kernels)
    return CL_INVALID_OPERATION;
  return REAL(clEnqueueNativeKernel)(queue, function, block, size, buffer_count, buffers, places, count, waits, event);
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size,
                           size_t offset, size_t size, cl_uint count, const cl_event *waits, cl_event *event) {
  unsigned char wrong[128];
  if (of_queue(queue)->wrong_fill && pattern_size <= sizeof wrong) {
    for (size_t i = 0; i < pattern_size; i++)
      wrong[i] = ((const unsigned char *)pattern)[i] ^ 1;
    pattern = wrong;
  }
  return REAL(clEnqueueFillBuffer)(queue, buffer, pattern, pattern_size, offset, size, count, waits, event);
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t room, void *value, size_t *size) {
  cl_int status = REAL(clGetEventProfilingInfo)(event, what, room, value, size);
  cl_command_queue queue = NULL;
  clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL);
  if (status || !value || !of_queue(queue)->counts_ticks)
    return status;
  cl_ulong nanoseconds;
  memcpy(&nanoseconds, value, sizeof nanoseconds);
  reply to = {room, value, size};
  return GIVE(to, cl_ulong, (unsigned __int128)nanoseconds * 3 / 125);
}
