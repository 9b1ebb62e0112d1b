// Loads the DLL as an editor loads a plug-in. It has to stay once a host may have given a driver its callbacks.
#include "check.h"
#include <windows.h>

#define CALL(name, ...) ((__typeof__(&name))(void (*)(void))GetProcAddress(library, #name))(__VA_ARGS__)

int main(void) {
  HMODULE library = LoadLibraryA("clhost.dll");
  CHECK(library && FreeLibrary(library) && !GetModuleHandleA("clhost.dll"));

  library = LoadLibraryA("clhost.dll");
  clhost_options options = {.size = sizeof options, .script = "main.lua"};
  clhost_builder *builder;
  clhost_host *host;
  CHECK(library && !CALL(clhost_builder_new, &options, &builder) && !CALL(clhost_build, builder, &host));
  CHECK(!CALL(clhost_run, host, NULL, NULL));
  CALL(clhost_free, host);
  CHECK(FreeLibrary(library) && GetModuleHandleA("clhost.dll"));
  puts("done");
  return 0;
}
