/* Prints the nanoseconds of a step on the test vectors' inputs: the median of 51 rounds of about 2 ms. */
#define _POSIX_C_SOURCE 199309L

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "controller_test.c"

enum { ROUNDS = 51, STEPS = sizeof rows / sizeof rows[0] };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int by_size(const void *left, const void *right) {
    const double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

int main(void) {
    static controller_memory memory;
    float state[CONTROLLER_STATES], control[CONTROLLER_CONTROLS] = {0};
    double rounds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        const double began = now();
        long steps = 0;
        for (; now() - began < 2e6; steps += STEPS) {
            controller_init(&memory);
            for (int step = 0; step < STEPS; step++) {
                /* Each step waits for the last one's command, so that the processor cannot overlap them. */
                for (int i = 0; i < CONTROLLER_STATES; i++) state[i] = rows[step][STATE + i] + 0.0f * control[0];
                controller_step(&memory, state, rows[step] + REFERENCE, control);
            }
        }
        rounds[round] = (now() - began) / (double)steps;
    }
    qsort(rounds, ROUNDS, sizeof rounds[0], by_size);
    printf("%.1f\n", rounds[ROUNDS / 2]);
    return 0;
}
