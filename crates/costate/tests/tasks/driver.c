/* Moves a mass to its goal twice, with a restart between, and prints the step at which `done` was set each time. */
#include <math.h>
#include <stdio.h>

#include "controller.h"

int main(void) {
    controller_memory memory;
    controller_init(&memory);
    for (int run = 0; run < 2; run++) {
        double x = 1, v = 0;
        for (int step = 0; step < 100; step++) {
            float state[2] = {(float)x, (float)v}, u;
            int inside = fabs(x) <= 0.05 && fabs(v) <= 0.1;
            controller_step(&memory, state, NULL, &u);
            if (inside != (memory.done == 1) || (inside && u != 0)) return 1;
            if (inside) {
                printf("%d\n", step);
                break;
            }
            x += 0.1 * v + 0.005 * u;
            v += 0.1 * u;
        }
        controller_restart(&memory);
    }
    return 0;
}
