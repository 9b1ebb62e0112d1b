// A tool that paints into a script's input and shows its output, while the script is edited. It is C and C++.
//
//   cc paint.c $(pkg-config --cflags --libs clhost) -lm -o paint && ./paint paint.lua
//
// It ends when the script calls cl.stop().
#ifdef _WIN32
#include <io.h>
#include <windows.h>
#define is_terminal() _isatty(1)
#define sleep_a_frame() Sleep(16)
#else
#include <poll.h>
#include <unistd.h>
#define is_terminal() isatty(1)
#define sleep_a_frame() poll(NULL, 0, 16)
#endif

#include <clhost.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 64, HEIGHT = 24 };

typedef struct {
  float picture[HEIGHT][WIDTH];
  uint64_t shown;
  char message[2048];
  int stopped;
} tool;

static void check(clhost_error *error) {
  if (error) {
    fprintf(stderr, "%s\n", error->report);
    clhost_error_free(error);
    exit(1);
  }
}

static void hear(const clhost_notice *notice, void *user_data) {
  tool *self = (tool *)user_data;
  switch (notice->kind) {
  case CLHOST_NOTICE_LOADED:
  case CLHOST_NOTICE_FAILED:
  case CLHOST_NOTICE_HALTED:
  case CLHOST_NOTICE_PRINTED:
    snprintf(self->message, sizeof self->message, "%s", notice->kind == CLHOST_NOTICE_LOADED ? "loaded" : notice->text);
    puts(self->message);
    fflush(stdout);
    break;
  case CLHOST_NOTICE_PAUSED:
    self->stopped = 1;
    break;
  }
}

// A dab that travels along a figure of eight.
static void paint(clhost_host *host, double seconds) {
  unsigned char brush[HEIGHT][WIDTH];
  double at_x = 32 + 26 * sin(seconds), at_y = 12 + 9 * sin(2 * seconds);
  for (int y = 0; y < HEIGHT; y++) {
    for (int x = 0; x < WIDTH; x++) {
      brush[y][x] = hypot(x - at_x, 2 * (y - at_y)) < 4 ? 255 : 0;
    }
  }
  clhost_array array;
  memset(&array, 0, sizeof array);
  array.size = sizeof array;
  array.element_type = "uchar";
  array.rank = 2;
  array.extents[0] = WIDTH;
  array.extents[1] = HEIGHT;
  array.data = brush;
  array.bytes = sizeof brush;
  check(clhost_set_input(host, "brush", &array));
}

// Says whether there is a new picture. The last good one is there through every reload and error.
static int fetch(clhost_host *host, tool *self) {
  clhost_output *output;
  check(clhost_get_output(host, "picture", &output));
  const clhost_array *array = output && output->version > self->shown ? output->value->array : NULL;
  int fits = array && !strcmp(array->element_type, "float") && array->bytes == sizeof self->picture;
  if (fits) {
    memcpy(self->picture, array->data, array->bytes);
    self->shown = output->version;
  }
  clhost_output_free(output);
  return fits;
}

static void show(const tool *self) {
  for (int y = 0; y < HEIGHT; y++) {
    putchar('|');
    for (int x = 0; x < WIDTH; x++) {
      putchar(" .:-=+*#%@"[lround(fmin(fmax(self->picture[y][x], 0), 1) * 9)]);
    }
    puts("|");
  }
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: paint SCRIPT\n", stderr);
    return 2;
  }
  clhost_options options;
  memset(&options, 0, sizeof options);
  options.size = sizeof options;
  options.script = argv[1];
  options.watch = 1;
  options.time_limit_seconds = 60;
  clhost_builder *builder;
  clhost_host *host;
  check(clhost_builder_new(&options, &builder));
  check(clhost_build(builder, &host));

  static tool self;
  for (long frame = 0; !self.stopped; frame++) {
    paint(host, frame / 60.0);
    check(clhost_tick(host, 1 / 60.0, hear, &self));
    if (fetch(host, &self) && is_terminal()) {
      printf("\033[H\033[J");
      show(&self);
      puts(self.message);
    }
    sleep_a_frame();
  }
  show(&self);
  clhost_free(host);
  return 0;
}
