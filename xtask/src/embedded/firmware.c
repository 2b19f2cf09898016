/*
 * Runs a controller's test vectors on an emulated board, and measures each call of STEP, whose numbers are NUMBER.
 *
 * Prints five numbers, each after `=`: the first wrong row or 0, the bytes of memory, the deepest stack in bytes, the
 * most timer ticks in a step, and the ticks of a million instructions or cycles.
 */
#include <stdint.h>

#include "controller.h"

#ifdef __AVR__
#include "avr.h"
#else
#include "cortex_m.h"
#endif

#define PASTED(prefix, name) prefix##name
#define PREFIXED(prefix, name) PASTED(prefix, name)
#define PAINT 0xA7

int controller_test(controller_memory *memory);
void PREFIXED(__real_, STEP)(controller_memory *memory, const NUMBER *state, const NUMBER *reference, NUMBER *control);

static uint32_t deepest_stack, most_ticks;

static void put_digits(uint32_t number) {
    if (number >= 10) put_digits(number / 10);
    put((char)('0' + number % 10));
}

/* The linker sends the test's calls here. The stack is painted first, and what is overwritten was used. */
void PREFIXED(__wrap_, STEP)(controller_memory *memory, const NUMBER *state, const NUMBER *reference, NUMBER *control) {
    volatile uint8_t *top, *byte;
    READ_STACK_POINTER(top);
    for (byte = LOWEST_PAINTED(top); byte < top; byte++) *byte = PAINT;

    const uint32_t before = START_TIMER();
    PREFIXED(__real_, STEP)(memory, state, reference, control);
    const uint32_t ticks = TICKS_SINCE(before);

    for (byte = LOWEST_PAINTED(top); byte < top && *byte == PAINT; byte++) {}
    if ((uint32_t)(top - byte) > deepest_stack) deepest_stack = (uint32_t)(top - byte);
    if (ticks > most_ticks) most_ticks = ticks;
}

int main(void) {
    static controller_memory memory;
    begin();
    const uint32_t wrong_row = (uint32_t)controller_test(&memory);
    const uint32_t figures[] = {wrong_row, sizeof memory, deepest_stack, most_ticks, ticks_of_a_million()};
    for (unsigned i = 0; i < sizeof figures / sizeof figures[0]; i++) {
        put('=');
        put_digits(figures[i]);
        put('\n');
    }
    stop();
    return 0;
}
