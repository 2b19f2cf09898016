/* Arm's MPS2 board with a Cortex-M4F, and the BBC micro:bit with a Cortex-M0, as QEMU has them. */
#define REGISTER(address) (*(volatile uint32_t *)(address))
#define TIMER_CONTROL REGISTER(0xE000E010)
#define TIMER_RELOAD REGISTER(0xE000E014)
#define TIMER_VALUE REGISTER(0xE000E018)
#define RESET_CONTROL REGISTER(0xE000ED0C)
#define TIMER_MASK 0xFFFFFFu

#ifdef __ARM_FP
#define PAINTED_BYTES 65536

static void begin_board(void) {
    REGISTER(0xE000ED88) |= 0xFu << 20; /* the floating-point unit */
    __asm__ volatile("dsb\n isb" : : : "memory");
    REGISTER(0x40004010) = 16; /* the serial port's divider, and its transmitter */
    REGISTER(0x40004008) = 1;
}

static void put(char character) {
    while (REGISTER(0x40004004) & 1) {}
    REGISTER(0x40004000) = (uint32_t)character;
}
#else
#define PAINTED_BYTES 8192

static void begin_board(void) {
    REGISTER(0x40002500) = 4; /* the serial port, and its transmitter */
    REGISTER(0x40002008) = 1;
}

static void put(char character) {
    REGISTER(0x4000211C) = 0;
    REGISTER(0x4000251C) = (uint32_t)character;
    while (!REGISTER(0x4000211C)) {}
}
#endif

static void begin(void) {
    begin_board();
    TIMER_RELOAD = TIMER_MASK;
    TIMER_CONTROL = 5; /* on, from the processor's clock, without interrupts */
}

/* Asks for a reset, which ends the emulator. A fault comes straight here, and so prints nothing. */
static void stop(void) {
    RESET_CONTROL = 0x05FA0004;
    for (;;) {}
}

#define READ_STACK_POINTER(top) __asm__ volatile("mov %0, sp" : "=r"(top))
#define LOWEST_PAINTED(top) ((top) - PAINTED_BYTES)
#define START_TIMER() TIMER_VALUE
#define TICKS_SINCE(before) (((before) - TIMER_VALUE) & TIMER_MASK)

/* The emulator's timer counts instructions, at some rate. */
static uint32_t ticks_of_a_million(void) {
    uint32_t turns = 500000;
    const uint32_t before = START_TIMER();
    __asm__ volatile(".syntax unified\n1: subs %0, #1\n bne 1b" : "+l"(turns) : : "cc", "memory");
    return TICKS_SINCE(before);
}

/* The first stack pointer; then reset, the non-maskable interrupt and the hard fault. */
int main(void);
static void reset(void) { main(); }
extern uint32_t stack_top;
__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {&stack_top, {reset, stop, stop}};
