// The benchmarks in raw OpenCL calls, with events. Usage: raw MODE DEVICE KERNELS STREAM_ELEMENTS
#define CL_TARGET_OPENCL_VERSION 120
#define _POSIX_C_SOURCE 200809L
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SMALL = 256, REPEATS = 7, MOST = 16 };

static cl_context context;
static cl_command_queue queue;
static cl_kernel axpy;
static cl_mem x, y;
static size_t items;
static double launches;

static void check(cl_int code) {
  if (code != CL_SUCCESS) {
    fprintf(stderr, "raw: OpenCL error %d\n", code);
    exit(1);
  }
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static cl_device_id find_device(const char *wanted) {
  cl_platform_id platforms[MOST];
  cl_device_id devices[MOST];
  cl_uint platform_count, device_count;
  char name[256];
  check(clGetPlatformIDs(MOST, platforms, &platform_count));
  for (cl_uint p = 0; p < platform_count && p < MOST; p++) {
    if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MOST, devices, &device_count) != CL_SUCCESS)
      continue;
    for (cl_uint d = 0; d < device_count && d < MOST; d++) {
      check(clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name, name, NULL));
      if (strstr(name, wanted))
        return devices[d];
    }
  }
  check(CL_DEVICE_NOT_FOUND);
  return NULL;
}

static cl_mem filled(float value) {
  cl_int code;
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, items * sizeof value, NULL, &code);
  check(code);
  check(clEnqueueFillBuffer(queue, buffer, &value, sizeof value, 0, items * sizeof value, 0, NULL, NULL));
  return buffer;
}

static void allocate(size_t count) {
  items = count;
  launches = 0;
  x = filled(1);
  y = filled(0);
}

static void launch(void) {
  const float a = 1;
  cl_event event;
  check(clSetKernelArg(axpy, 0, sizeof y, &y));
  check(clSetKernelArg(axpy, 1, sizeof x, &x));
  check(clSetKernelArg(axpy, 2, sizeof a, &a));
  check(clEnqueueNDRangeKernel(queue, axpy, 1, NULL, &items, NULL, 0, NULL, &event));
  check(clReleaseEvent(event));
  launches++;
}

static void round_trip(void) {
  float last;
  launch();
  check(clEnqueueReadBuffer(queue, y, CL_TRUE, (items - 1) * sizeof last, sizeof last, &last, 0, NULL, NULL));
  check(last == launches ? CL_SUCCESS : CL_INVALID_VALUE);
}

static void chain(void) {
  cl_int code;
  launch();
  void *data = clEnqueueMapBuffer(queue, y, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, items * 4, 0, NULL, NULL, &code);
  check(code);
  check(clEnqueueUnmapMemObject(queue, y, data, 0, NULL, NULL));
  launch();
  check(clFinish(queue));
}

// Prints the seconds that one call takes, for each repeat after a first that warms up.
static void measure(const char *name, int calls, void (*body)(void)) {
  for (int repeat = 0; repeat <= REPEATS; repeat++) {
    double start = now();
    for (int i = 0; i < calls; i++)
      body();
    check(clFinish(queue));
    if (repeat > 0)
      printf("%s %g\n", name, (now() - start) / calls);
  }
  round_trip();
}

int main(int count, char **args) {
  static char source[4096];
  const char *text = source;
  FILE *file = count == 5 ? fopen(args[3], "r") : NULL;
  if (!file || fread(source, 1, sizeof source - 1, file) == 0)
    return 2;

  cl_int code;
  cl_device_id device = find_device(args[2]);
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
  check(code);
  queue = clCreateCommandQueue(context, device, 0, &code);
  check(code);
  cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, &code);
  check(code);
  check(clBuildProgram(program, 1, &device, "", NULL, NULL));
  axpy = clCreateKernel(program, "axpy", &code);
  check(code);

  allocate(SMALL);
  round_trip();
  if (strcmp(args[1], "once") == 0)
    return 0;
  measure("launch", 5000, launch);
  measure("round_trip", 1000, round_trip);
  measure("chain", 500, chain);
  allocate(strtoul(args[4], NULL, 10));
  measure("stream", 20, launch);
  return 0;
}
