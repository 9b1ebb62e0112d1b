// What the C tests share. A failed check names its line and ends the test.
#include <clhost.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(!!(condition), __LINE__, #condition)
#define OK(call) expect(call, 0, "", __LINE__)
#define FAILS(call, kind, part) expect(call, CLHOST_ERROR_##kind, part, __LINE__)

static inline void check(int holds, int line, const char *what) {
  if (!holds) {
    fprintf(stderr, "line %d: %s\n", line, what);
    _Exit(1);
  }
}

static inline void expect(clhost_error *error, uint32_t kind, const char *part, int line) {
  check(error ? error->kind == kind && strstr(error->report, part) : !kind, line, error ? error->report : "no error");
  clhost_error_free(error);
}

// A builder whose main.lua is in memory.
static inline clhost_builder *in_memory(const char *script, clhost_options options) {
  options.size = sizeof options;
  options.script = "main.lua";
  clhost_builder *builder;
  OK(clhost_builder_new(&options, &builder));
  OK(clhost_builder_file(builder, "main.lua", script, strlen(script)));
  return builder;
}

static inline clhost_host *built(clhost_builder *builder) {
  clhost_host *host;
  OK(clhost_build(builder, &host));
  return host;
}
