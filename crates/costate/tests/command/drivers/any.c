/* Prints the commands for each line of states and references. */
#include <stdio.h>

#include "controller.h"

int main(void) {
    controller_memory memory;
    float given[CONTROLLER_STATES + CONTROLLER_REFERENCES], control[CONTROLLER_CONTROLS];
    controller_init(&memory);
    for (;;) {
        for (int i = 0; i < CONTROLLER_STATES + CONTROLLER_REFERENCES; i++) {
            if (scanf("%f", &given[i]) != 1) return 0;
        }
        controller_step(&memory, given, given + CONTROLLER_STATES, control);
        for (int i = 0; i < CONTROLLER_CONTROLS; i++) printf("%.9g\n", (double)control[i]);
    }
}
