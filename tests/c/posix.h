// What the tests use of POSIX, on Windows too.
#include <unistd.h>

#ifdef _WIN32
#include <windows.h>

static inline void CALLBACK ring(void *unused, BOOLEAN has_fired) {
  (void)unused, (void)has_fired;
  fputs("the alarm has rung\n", stderr);
  TerminateProcess(GetCurrentProcess(), 1);
}

static inline void alarm(unsigned seconds) {
  static HANDLE timer;
  if (seconds)
    CHECK(CreateTimerQueueTimer(&timer, NULL, ring, NULL, 1000 * seconds, 0, 0));
  else
    CHECK(DeleteTimerQueueTimer(NULL, timer, INVALID_HANDLE_VALUE));
}

static inline int setenv(const char *name, const char *value, int overwrite) {
  (void)overwrite;
  wchar_t wide_name[64], wide_value[1024];
  return !(MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, 64) &&
           MultiByteToWideChar(CP_UTF8, 0, value, -1, wide_value, 1024) &&
           SetEnvironmentVariableW(wide_name, wide_value));
}
#endif

// One of the first four arguments, in UTF-8. On Windows, `argv` is in a legacy code page.
static inline const char *argument(char **argv, int index) {
#ifdef _WIN32
  static char text[4][1024];
  int count;
  wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
  CHECK(WideCharToMultiByte(CP_UTF8, 0, wide[index], -1, text[index], sizeof *text, NULL, NULL));
  LocalFree(wide);
  argv[index] = text[index];
#endif
  return argv[index];
}
