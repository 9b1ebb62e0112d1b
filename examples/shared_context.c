// A plain OpenCL program that lends a buffer to a script and reads the result, with no copy either way.
//
//   cc shared_context.c $(pkg-config --cflags --libs clhost) -lOpenCL -o shared && ./shared [PART OF A DEVICE'S NAME]
#define CL_TARGET_OPENCL_VERSION 120
#ifdef __APPLE__
#include <OpenCL/cl.h>
#else
#include <CL/cl.h>
#endif

#include <clhost.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char script[] = "local given = cl.input 'numbers'\n"
                             "local squares = require('cl.array').map('x * x', { x = given })\n"
                             "cl.output('squares', squares)\n"
                             "cl.output('handles', { given.handle, squares.handle })\n";

static void check(clhost_error *error) {
  if (error) {
    fprintf(stderr, "%s\n", error->report);
    exit(1);
  }
}

static void check_cl(cl_int status) {
  if (status != CL_SUCCESS) {
    fprintf(stderr, "OpenCL error %d\n", status);
    exit(1);
  }
}

static cl_device_id find_device(const char *wanted) {
  cl_platform_id platforms[16];
  cl_uint platform_count = 0;
  check_cl(clGetPlatformIDs(16, platforms, &platform_count));
  for (cl_uint i = 0; i < platform_count && i < 16; i++) {
    cl_device_id device;
    char name[256];
    if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS &&
        clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL) == CL_SUCCESS && strstr(name, wanted)) {
      return device;
    }
  }
  check_cl(CL_DEVICE_NOT_FOUND);
  return NULL;
}

static void returned(void *mem, void *user_data) { *(void **)user_data = mem; }

int main(int argc, char **argv) {
  cl_int status;
  cl_device_id device = find_device(argc > 1 ? argv[1] : "");
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check_cl(status);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
  check_cl(status);
  cl_int numbers[4] = {1, 2, 3, 4}, squares[4];
  cl_mem mine = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof numbers, NULL, &status);
  check_cl(status);
  cl_event written;
  check_cl(clEnqueueWriteBuffer(queue, mine, CL_FALSE, 0, sizeof numbers, numbers, 0, NULL, &written));

  clhost_options options = {
      .size = sizeof options, .script = "main.lua", .context = context, .device_id = device, .outputs_on_device = 1};
  clhost_builder *builder;
  clhost_host *host;
  check(clhost_builder_new(&options, &builder));
  check(clhost_builder_file(builder, "main.lua", script, strlen(script)));
  check(clhost_build(builder, &host));

  void *given_back = NULL;
  clhost_array lent = {.size = sizeof lent,
                       .element_type = "int",
                       .rank = 1,
                       .extents = {4},
                       .mem = mine,
                       .event = written,
                       .release = returned,
                       .user_data = &given_back};
  check(clhost_set_input(host, "numbers", &lent));
  check_cl(clReleaseEvent(written));
  check(clhost_run(host, NULL, NULL));

  clhost_output *output, *handles;
  check(clhost_get_output(host, "squares", &output));
  check(clhost_get_output(host, "handles", &handles));
  cl_mem theirs = output->value->array->mem;
  cl_event ready = output->value->array->event;
  check_cl(clEnqueueReadBuffer(queue, theirs, CL_TRUE, 0, sizeof squares, squares, 1, &ready, NULL));
  printf("squares: %d %d %d %d\n", squares[0], squares[1], squares[2], squares[3]);
  printf("the script read our cl_mem: %s\n", handles->value->items[0]->integer == (intptr_t)mine ? "yes" : "no");
  printf("we read the script's: %s\n", handles->value->items[1]->integer == (intptr_t)theirs ? "yes" : "no");
  printf("given back while it is the input: %s\n", given_back ? "yes" : "no");
  clhost_output_free(output);
  clhost_output_free(handles);
  clhost_free(host);
  printf("given back at the end: %s\n", given_back == mine ? "yes" : "no");

  check_cl(clReleaseMemObject(mine));
  check_cl(clReleaseCommandQueue(queue));
  check_cl(clReleaseContext(context));
  return 0;
}
