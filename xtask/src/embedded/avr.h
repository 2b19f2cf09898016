/* An ATmega328P, as on an Arduino Uno. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>

static void begin(void) {
    UCSR0B = 1 << TXEN0;
    TCCR1B = 1 << CS11; /* one tick in eight cycles, so that sixteen bits last for 32 ms */
}

static void put(char character) {
    while (!(UCSR0A & (1 << UDRE0))) {}
    UDR0 = (uint8_t)character;
}

/* To sleep with interrupts off ends the emulator. */
static void stop(void) {
    cli();
    sleep_mode();
}

extern uint8_t __heap_start;
#define READ_STACK_POINTER(top) ((top) = (uint8_t *)SP + 1)
#define LOWEST_PAINTED(top) (&__heap_start)
#define START_TIMER() (TCNT1 = 0, TIFR1 = 1 << TOV1, 0u)
#define TICKS_SINCE(before) ((TIFR1 & (1 << TOV1)) ? UINT32_MAX : TCNT1 - (before))

/* Of cycles. */
static uint32_t ticks_of_a_million(void) { return 125000; }
