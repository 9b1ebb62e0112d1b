// A pass for GPUs, built for one LENGTH. A TEAM of items holds a line in registers, at most HELD elements each, and
// trades them through local memory between the stages of Stockham's algorithm.
// Needs FIRST_RADIX, LAST_RADIX and the butterflies; STAGES, a NEXT_STAGE for each but the first; and FROM_ROWS and
// TO_ROWS, whether those strides are 1.
#include <clhost/fft/pass.h>

#define ABREAST (GROUP / TEAM)

// Unrolled loops keep the arrays in registers. Only a device that forces tiny groups has too many elements for that.
#if HELD <= 64
#define UNROLLED _Pragma("unroll") for
#else
#define UNROLLED for
#endif

// Neighbouring items touch neighbouring memory: along a row, or else across the lines.
#define SLOT_OF(ROWS) (ROWS ? item / TEAM : item % ABREAST)
#define MEMBER_OF(ROWS) (ROWS ? item % TEAM : item / ABREAST)

// A line has LENGTH / RADIX butterflies in a stage. This item's are numbered j, and their elements start at `held`.
#define EACH_BUTTERFLY(RADIX, member)                                                                           \
  UNROLLED(uint turn = 0, j = member, held = 0; turn * TEAM < LENGTH / RADIX; turn++, j += TEAM, held += RADIX) \
  if ((turn + 1) * TEAM <= LENGTH / RADIX || j < LENGTH / RADIX)
#define EACH_ELEMENT(RADIX) _Pragma("unroll") for (uint r = 0; r < RADIX; r++)

#define BUTTERFLY_OF(RADIX) butterfly##RADIX
#define BUTTERFLY(RADIX) BUTTERFLY_OF(RADIX)(re + held, im + held)

// A gap after every 32 numbers spreads a stage's regular strides over the banks of local memory.
#define PADDED(place) ((place) + (place) / 32)
#define SHARED(slot, n) shared[PADDED(FROM_ROWS ? (slot) * LENGTH + (n) : (n) * ABREAST + (slot))]

// Real and imaginary parts take turns, which halves the local memory. The global fence is for passes that work in
// place: every element has been read before any is written.
#define TRADE(part, SPAN, RADIX, NEXT, side)                                                        \
  EACH_BUTTERFLY(RADIX, from_member)                                                                \
  EACH_ELEMENT(RADIX) SHARED(from_slot, (j / SPAN * RADIX + r) * SPAN + j % SPAN) = part[held + r]; \
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);                                              \
  EACH_BUTTERFLY(NEXT, side##_member)                                                               \
  EACH_ELEMENT(NEXT) part[held + r] = SHARED(side##_slot, j + r * (LENGTH / NEXT));

// Follows a stage that joined RADIX transforms of length SPAN. `side` is `to` for the last stage, whose items are
// arranged for writing, and otherwise `from`.
#define NEXT_STAGE(SPAN, RADIX, NEXT, side)                           \
  if (SPAN > 1) barrier(CLK_LOCAL_MEM_FENCE);                         \
  TRADE(re, SPAN, RADIX, NEXT, side)                                  \
  barrier(CLK_LOCAL_MEM_FENCE);                                       \
  TRADE(im, SPAN, RADIX, NEXT, side)                                  \
  EACH_BUTTERFLY(NEXT, side##_member) {                               \
    EACH_ELEMENT(NEXT) if (r > 0) {                                   \
      COMPLEX root = STAGE_ROOT(SPAN * RADIX, r, j % (SPAN * RADIX)); \
      MULTIPLY(REAL, re[held + r], im[held + r], root.x, root.y)      \
    }                                                                 \
    BUTTERFLY(NEXT);                                                  \
  }

kernel IN_GROUPS void pass(PASS_PARAMETERS) {
#if FIRST_RADIX < LENGTH
  local REAL shared[PADDED(ABREAST * LENGTH)];
#endif
  uint item = get_local_id(0), first_line = get_group_id(0) * ABREAST;
  uint from_slot = SLOT_OF(FROM_ROWS), from_member = MEMBER_OF(FROM_ROWS);
  uint to_slot = SLOT_OF(TO_ROWS), to_member = MEMBER_OF(TO_ROWS);
  REAL re[HELD], im[HELD];
  UNROLLED(uint k = 0; k < HELD; k++) re[k] = im[k] = 0;

  uint line = first_line + from_slot, stride = FROM_ROWS ? 1 : FROM_STRIDE;
  if (line < LINES) {
    global const COMPLEX *elements = source + START_OF(line, stride, LENGTH);
    EACH_BUTTERFLY(FIRST_RADIX, from_member) EACH_ELEMENT(FIRST_RADIX) {
      COMPLEX element = elements[(j + r * (LENGTH / FIRST_RADIX)) * stride];
      re[held + r] = element.x, im[held + r] = element.y * sign;
    }
    if (!TO_ROWS && bits > 0) {
      uint frequency = FREQUENCY(line);
      EACH_BUTTERFLY(FIRST_RADIX, from_member) EACH_ELEMENT(FIRST_RADIX) {
        COMPLEX root = root_at(all_roots, bits, (j + r * (LENGTH / FIRST_RADIX)) * frequency);
        MULTIPLY(REAL, re[held + r], im[held + r], root.x, root.y)
      }
    }
  }
  EACH_BUTTERFLY(FIRST_RADIX, from_member) BUTTERFLY(FIRST_RADIX);

  STAGES

  line = first_line + to_slot, stride = TO_ROWS ? 1 : TO_STRIDE;
  if (line < LINES) {
    global COMPLEX *elements = result + START_OF(line, stride, LENGTH);
    EACH_BUTTERFLY(LAST_RADIX, to_member) EACH_ELEMENT(LAST_RADIX) {
      elements[(j + r * (LENGTH / LAST_RADIX)) * stride] = (COMPLEX)(re[held + r] * scale_re, im[held + r] * scale_im);
    }
  }
}
