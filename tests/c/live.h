// What the tests of a ticking, isolated host share. Each has one host at a time.
#include "check.h"
#include "posix.h"
#include <time.h>

#define PATIENCE 60

// Ticks until a condition holds, and fails the test if that takes too long.
#define UNTIL(condition)                                                                                               \
  for (time_t deadline = time(NULL) + PATIENCE; !(condition); tick(), usleep(5000))                                    \
  check(time(NULL) < deadline, __LINE__, "timed out: " #condition)

static clhost_host *host;

// By a notice's kind: how many have come, and the last one without its pointers.
static struct {
  int count, succeeded;
  uint32_t error_kind;
  double seconds;
  char text[512];
} heard[32];

static inline void hear(const clhost_notice *notice, void *user_data) {
  (void)user_data;
  CHECK(notice->kind < sizeof heard / sizeof *heard);
  heard[notice->kind].count++;
  heard[notice->kind].succeeded = notice->succeeded;
  heard[notice->kind].error_kind = notice->error ? notice->error->kind : 0;
  heard[notice->kind].seconds = notice->seconds;
  snprintf(heard[notice->kind].text, sizeof heard->text, "%s", notice->text);
}

static inline void tick(void) { OK(clhost_tick(host, 0.01, hear, NULL)); }

static inline int is_done_within(double seconds) {
  int done = -1;
  OK(clhost_wait(host, seconds, &done));
  CHECK(done == 0 || done == 1);
  return done;
}

// Lets a frame run, after all that has been asked before it.
#define SETTLE() (tick(), CHECK(is_done_within(PATIENCE)))

// The host's state now. It lasts until the next call, or until free_host.
static clhost_state *last_state;
static inline const clhost_state *state(void) {
  clhost_state_free(last_state);
  OK(clhost_get_state(host, &last_state));
  return last_state;
}

static inline void free_host(void) {
  // The alarm ends the test if clhost_free hangs.
  alarm(PATIENCE);
  clhost_free(host);
  alarm(0);
  clhost_state_free(last_state);
  host = NULL, last_state = NULL;
  memset(heard, 0, sizeof heard);
}
