// Makes and frees pairs of hosts with work pending: cycles COUNT. Prints the process's threads, descriptors and
// heap in KiB, after a tenth of the cycles and after all of them.
#include "check.h"

#include <dirent.h>
#include <malloc.h>
#include <poll.h>

static const char script[] =
    "local add = cl.source('kernel void add(global int *x) { x[get_global_id(0)] += 1; }').add\n"
    "local data = cl.keep('data', function() return cl.buffer('int', 1 << 16) end)\n"
    "local gate = cl.user_event()\n"
    "add(data, data) cl.output('data', data) cl.after(gate)\n"
    "cl.native(function(view) view[0] = 1 end)(data):on_complete(function() end)\n"
    "add(data, data) data:read_async() data:on_release(function() end)\n"
    "print 'queued' gate:wait(1e6)";

static void hear(const clhost_notice *notice, void *queued) {
  check(!notice->error, __LINE__, notice->text);
  *(int *)queued |= notice->kind == CLHOST_NOTICE_PRINTED;
}

static int entries(const char *path) {
  DIR *folder = opendir(path);
  int count = 0;
  while (readdir(folder)) {
    count++;
  }
  closedir(folder);
  return count;
}

static void report(void) {
  // A watcher's thread and a driver's go a moment after their host.
  poll(NULL, 0, 500);
  struct mallinfo2 heap = mallinfo2();
  printf("%d %d %zu\n", entries("/proc/self/task"), entries("/proc/self/fd"), (heap.uordblks + heap.hblkhd) / 1024);
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  int pairs = atoi(argv[1]) / 2;
  for (int pair = 1; pair <= pairs; pair++) {
    clhost_host *hosts[2];
    int queued[2] = {0, 0};
    for (int i = 0; i < 2; i++) {
      hosts[i] = built(in_memory(script, (clhost_options){.watch = 1}));
    }
    for (int i = 0; !queued[0] || !queued[1]; i ^= 1) {
      OK(clhost_tick(hosts[i], 0, hear, &queued[i]));
      poll(NULL, 0, i);
    }
    clhost_free(hosts[0]);
    clhost_free(hosts[1]);
    if (pair == pairs / 10 || pair == pairs) {
      report();
    }
  }
}
