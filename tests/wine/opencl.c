// Stands in front of Wine 8's opencl.dll, and mends what is wrong with it. tools/wine forwards every other function.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

// With MENDED_OPENCL_RESET set to gpu or cpu, the device is of that kind, and its launches fail as if it had been
// reset.
static const char *reset(void) { return getenv("MENDED_OPENCL_RESET"); }

cl_int mended_clGetEventInfo(cl_event event, cl_event_info what, size_t room, void *value, size_t *size) {
  cl_int result = clGetEventInfo(event, what, room, value, size);
  if (reset() && what == CL_EVENT_COMMAND_EXECUTION_STATUS && value)
    *(cl_int *)value = CL_OUT_OF_RESOURCES;
  return result;
}

// Wine crashes if it is asked only for the size of the capabilities, as it takes native kernels out of them.
cl_int mended_clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t room, void *value, size_t *size) {
  cl_device_exec_capabilities unwanted;
  if (what == CL_DEVICE_EXECUTION_CAPABILITIES && !value)
    return clGetDeviceInfo(device, what, sizeof unwanted, &unwanted, size);
  cl_int result = clGetDeviceInfo(device, what, room, value, size);
  if (reset() && !strcmp(reset(), "gpu") && what == CL_DEVICE_TYPE && value)
    *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
  return result;
}

// Wine has no callbacks, because a Linux driver's threads cannot run Windows code. Threads of ours make the calls.

static cl_int start(LPTHREAD_START_ROUTINE run, void *argument) {
  HANDLE thread = CreateThread(NULL, 0, run, argument, 0, NULL);
  if (!thread)
    abort();
  CloseHandle(thread);
  return CL_SUCCESS;
}

typedef struct {
  cl_event event;
  void(CL_CALLBACK *notify)(cl_event, cl_int, void *);
  void *data;
} completion;

static DWORD WINAPI await_completion(void *argument) {
  completion *wanted = argument;
  if (clWaitForEvents(1, &wanted->event) == CL_SUCCESS)
    wanted->notify(wanted->event, CL_COMPLETE, wanted->data);
  clReleaseEvent(wanted->event);
  free(wanted);
  return 0;
}

cl_int mended_clSetEventCallback(cl_event event, cl_int status, void(CL_CALLBACK *notify)(cl_event, cl_int, void *),
                                 void *data) {
  if (status != CL_COMPLETE)
    return CL_INVALID_VALUE;
  completion *wanted = malloc(sizeof *wanted);
  if (!wanted)
    return CL_OUT_OF_HOST_MEMORY;
  *wanted = (completion){event, notify, data};
  clRetainEvent(event);
  return start(await_completion, wanted);
}

typedef struct destructor {
  cl_mem memory;
  void(CL_CALLBACK *notify)(cl_mem, void *);
  void *data;
  struct destructor *earlier;
} destructor;

// The latest first, which is the order to call them in.
static destructor *destructors;
static SRWLOCK lock = SRWLOCK_INIT;

// Holds one reference to the memory, and calls its destructors when that is the only one.
static DWORD WINAPI await_release(void *memory) {
  cl_uint references;
  while (!clGetMemObjectInfo(memory, CL_MEM_REFERENCE_COUNT, sizeof references, &references, NULL) && references > 1)
    Sleep(1);
  AcquireSRWLockExclusive(&lock);
  clReleaseMemObject(memory);
  for (destructor **link = &destructors; *link;) {
    destructor *next = *link;
    if (next->memory == memory) {
      *link = next->earlier;
      next->notify(memory, next->data);
      free(next);
    } else {
      link = &next->earlier;
    }
  }
  ReleaseSRWLockExclusive(&lock);
  return 0;
}

cl_int mended_clSetMemObjectDestructorCallback(cl_mem memory, void(CL_CALLBACK *notify)(cl_mem, void *), void *data) {
  destructor *added = malloc(sizeof *added);
  if (!added)
    return CL_OUT_OF_HOST_MEMORY;
  AcquireSRWLockExclusive(&lock);
  const destructor *other = destructors;
  while (other && other->memory != memory)
    other = other->earlier;
  *added = (destructor){memory, notify, data, destructors};
  destructors = added;
  ReleaseSRWLockExclusive(&lock);
  if (other)
    return CL_SUCCESS;
  clRetainMemObject(memory);
  return start(await_release, memory);
}
