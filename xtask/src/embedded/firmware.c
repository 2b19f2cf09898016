/*
 * Runs a controller's test vectors on an emulated MPS2 board, and measures each step.
 *
 * Prints five numbers: the first wrong row or 0, the bytes of memory, the deepest stack in bytes, the most timer ticks
 * in a step, and the ticks of a million instructions.
 */
#include <stdint.h>

#include "controller.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define UART_DIVIDER REGISTER(0x40004010)
#define TIMER_CONTROL REGISTER(0xE000E010)
#define TIMER_RELOAD REGISTER(0xE000E014)
#define TIMER_VALUE REGISTER(0xE000E018)
#define RESET_CONTROL REGISTER(0xE000ED0C)
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)

enum { TIMER_MASK = 0xFFFFFF, PAINT = 0x5A17C3E9, PAINTED_WORDS = 1 << 15 };

int controller_test(controller_memory *memory);
void __real_controller_step(controller_memory *memory, const float *state, const float *reference, float *control);

static uint32_t deepest_stack, most_ticks;

static void put(char character) {
    while (UART_STATE & 1) {}
    UART_DATA = (uint32_t)character;
}

static void put_digits(uint32_t number) {
    if (number >= 10) put_digits(number / 10);
    put((char)('0' + number % 10));
}

/* Asks for a reset, which ends the emulator. A fault comes straight here, and so prints nothing. */
static void stop(void) {
    RESET_CONTROL = 0x05FA0004;
    for (;;) {}
}

/* The linker sends the test's calls here. The stack is painted first, and what is overwritten was used. */
void __wrap_controller_step(controller_memory *memory, const float *state, const float *reference, float *control) {
    volatile uint32_t *top, *word;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (word = top - PAINTED_WORDS; word < top; word++) *word = PAINT;

    const uint32_t before = TIMER_VALUE;
    __real_controller_step(memory, state, reference, control);
    const uint32_t ticks = (before - TIMER_VALUE) & TIMER_MASK;

    for (word = top - PAINTED_WORDS; word < top && *word == PAINT; word++) {}
    const uint32_t depth = 4 * (uint32_t)(top - word);
    if (depth > deepest_stack) deepest_stack = depth;
    if (ticks > most_ticks) most_ticks = ticks;
}

static uint32_t ticks_of_a_million_instructions(void) {
    uint32_t turns = 500000;
    const uint32_t before = TIMER_VALUE;
    __asm__ volatile("1: subs %0, #1\n bne 1b" : "+r"(turns) : : "cc", "memory");
    return (before - TIMER_VALUE) & TIMER_MASK;
}

void start(void) {
    static controller_memory memory;
    COPROCESSOR_ACCESS |= 0xFu << 20; /* the floating-point unit */
    __asm__ volatile("dsb\n isb" : : : "memory");
    UART_DIVIDER = 16;
    UART_CONTROL = 1;
    TIMER_RELOAD = TIMER_MASK;
    TIMER_CONTROL = 5; /* on, from the processor's clock, without interrupts */

    const uint32_t wrong_row = (uint32_t)controller_test(&memory);
    const uint32_t figures[] = {wrong_row, sizeof memory, deepest_stack, most_ticks, ticks_of_a_million_instructions()};
    for (unsigned i = 0; i < sizeof figures / sizeof figures[0]; i++) {
        put_digits(figures[i]);
        put('\n');
    }
    stop();
}

/* The first stack pointer; then reset, the non-maskable interrupt and the hard fault. */
extern uint32_t stack_top;
__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {&stack_top, {start, stop, stop}};
