// What only Windows could get wrong for an isolated host. The worker must be beside the library.
#include "live.h"

// Handles are small multiples of four.
static int open_handles(void) {
  int count = 0;
  DWORD flags;
  for (uintptr_t handle = 4; handle < 1 << 14; handle += 4)
    count += GetHandleInformation((HANDLE)handle, &flags) != 0;
  return count;
}

static int shared_views(void) {
  int count = 0;
  MEMORY_BASIC_INFORMATION region;
  for (const char *at = NULL; VirtualQuery(at, &region, sizeof region); at += region.RegionSize)
    count += region.Type == MEM_MAPPED;
  return count;
}

// Sends a large array to a worker and back, and looks at it once the worker has gone.
static void round_trip(void) {
  static int numbers[100000];
  numbers[99999] = 7;
  host = built(in_memory("cl.output('back', cl.input('there'))", (clhost_options){.isolated = 1}));
  clhost_array array = {.size = sizeof array, .element_type = "int", .rank = 1, .extents = {100000}};
  array.data = numbers, array.bytes = sizeof numbers;
  OK(clhost_set_input(host, "there", &array));
  OK(clhost_run(host, NULL, NULL));
  clhost_output *output;
  OK(clhost_get_output(host, "back", &output));
  free_host();
  const void *back = output->value->array->data;
  MEMORY_BASIC_INFORMATION region;
  CHECK(!memcmp(back, numbers, sizeof numbers) && VirtualQuery(back, &region, sizeof region));
  CHECK(region.Type == MEM_MAPPED && region.Protect == PAGE_READONLY);
  clhost_output_free(output);
}

int main(void) {
  round_trip();
  int handles = open_handles(), views = shared_views();
  round_trip();
  round_trip();
  CHECK(open_handles() == handles);
  CHECK(shared_views() == views);
  puts("done");
  return 0;
}
