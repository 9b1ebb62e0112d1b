// Builds, with the imitation's language and warnings, and its form of log.
#include "stand_in.h"

#define NAME "stand-in"
#define PRELUDE_END "#line 1 \"" NAME "\"\n"

// Apple's compiler has these on.
static const char PEDANTIC[] = "#pragma clang diagnostic warning \"-Wmissing-prototypes\"\n"
                               "#pragma clang diagnostic warning \"-Wsign-compare\"\n"
                               "#pragma clang diagnostic warning \"-Wunused-function\"\n"
                               "#pragma clang diagnostic warning \"-Wunused-variable\"\n";

static void forbid_doubles(FILE *source) {
  static const char *const LANES[] = {"", "2", "3", "4", "8", "16"};
  fputs("#undef cl_khr_fp64\n#undef __opencl_c_fp64\n", source);
  for (size_t i = 0; i < sizeof LANES / sizeof *LANES; i++)
    fprintf(source, "#define double%s double_needs_cl_khr_fp64\n", LANES[i]);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **parts, const size_t *lengths,
                                     cl_int *status) {
  cl_device_id device = NULL;
  clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
  const imitation *it = of_device(device);
  if (!it->platform)
    return REAL(clCreateProgramWithSource)(context, count, parts, lengths, status);
  char *text;
  size_t length;
  FILE *source = open_memstream(&text, &length);
  if (it->pedantic)
    fputs(PEDANTIC, source);
  if (!it->fp64)
    forbid_doubles(source);
  // Without a difference in the code, PoCL would share cached logs with builds that call the source something else.
  fputs("typedef int built_by_the_stand_in;\n", source);
  fputs(PRELUDE_END, source);
  for (cl_uint i = 0; i < count; i++)
    fwrite(parts[i], 1, lengths && lengths[i] ? lengths[i] : strlen(parts[i]), source);
  fclose(source);
  cl_program program = REAL(clCreateProgramWithSource)(context, 1, (const char **)&text, NULL, status);
  free(text);
  return program;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void(CL_CALLBACK *notify)(cl_program, void *), void *user_data) {
  const imitation *it = of_device(count ? devices[0] : NULL);
  char *all;
  if (asprintf(&all, "%s%s", options ? options : "",
               it->platform && !it->fp64 ? " -cl-single-precision-constant" : "") < 0)
    return CL_OUT_OF_HOST_MEMORY;
  cl_int status = REAL(clBuildProgram)(program, count, devices, all, notify, user_data);
  free(all);
  return status;
}

// Writes a line of the source with a caret under it, as Clang does.
static void echo(FILE *log, const char *source, int line, int column) {
  const char *at = strstr(source, PRELUDE_END);
  for (; at && line > 0; line--)
    at = strchr(at + 1, '\n');
  if (at)
    fprintf(log, "%.*s\n%*s\n", (int)strcspn(at + 1, "\n"), at + 1, column, "^");
}

// PoCL's "error: NAME:3:9: text" becomes Clang's "NAME:3:9: error: text". The linker's remarks stay as they are.
static void reword(FILE *log, const char *remark, const char *source, const imitation *it) {
  char severity[16], name[256];
  int line, column;
  if (sscanf(remark, "%15[a-z]: %255[^:]:%d:%d", severity, name, &line, &column) != 4) {
    if (*remark && !strstr(remark, "failed to build the program"))
      fprintf(log, "%s\n", remark);
    return;
  }
  const char *message = strstr(remark + strlen(severity) + 2, ": ");
  bool is_source = !strcmp(name, NAME);
  fprintf(log, "%s:%d:%d: %s%s\n", is_source ? it->source_name : "opencl-c.h", line, column, severity,
          message ? message : ":");
  if (is_source)
    echo(log, source, line, column);
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info what, size_t room,
                             void *value, size_t *size) {
  const imitation *it = of_device(device);
  size_t log_size = 0, source_size = 0, length;
  if (what != CL_PROGRAM_BUILD_LOG || !it->platform ||
      REAL(clGetProgramBuildInfo)(program, device, what, 0, NULL, &log_size))
    return REAL(clGetProgramBuildInfo)(program, device, what, room, value, size);
  clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &source_size);
  char *original = calloc(log_size + 1, 1), *source = calloc(source_size + 1, 1), *rest = original, *text;
  if (!original || !source)
    abort();
  REAL(clGetProgramBuildInfo)(program, device, what, log_size, original, NULL);
  clGetProgramInfo(program, CL_PROGRAM_SOURCE, source_size, source, NULL);
  cl_build_status built = CL_BUILD_NONE;
  REAL(clGetProgramBuildInfo)(program, device, CL_PROGRAM_BUILD_STATUS, sizeof built, &built, NULL);

  FILE *log = open_memstream(&text, &length);
  for (const char *remark; (remark = strsep(&rest, "\n"));)
    reword(log, remark, source, it);
  if (built == CL_BUILD_ERROR && it->failure)
    fputs(it->failure, log);
  fclose(log);
  cl_int status = give_text((reply){room, value, size}, text);
  free(text);
  free(source);
  free(original);
  return status;
}
