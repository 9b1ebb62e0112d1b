// A CPU's compiler runs a loop on several elements at once only if all that it calls is inlined, and uses only scalars.
#pragma once

#define CLHOST_INLINE __attribute__((always_inline))
