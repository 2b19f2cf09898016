/* Each line is 1 to begin a run or 0 to go on, then the states and the references. Prints the commands. */
#include <stdio.h>

#include "controller.h"

int main(void) {
    controller_memory memory;
    float seen[CONTROLLER_STATES + CONTROLLER_REFERENCES + 1], command[CONTROLLER_CONTROLS];
    int begins;
    while (scanf("%d", &begins) == 1) {
        if (begins) controller_init(&memory);
        for (int i = 0; i < CONTROLLER_STATES + CONTROLLER_REFERENCES; i++) {
            double value;
            if (scanf("%lf", &value) != 1) return 1;
            seen[i] = (float)value;
        }
        controller_step(&memory, seen, seen + CONTROLLER_STATES, command);
        for (int i = 0; i < CONTROLLER_CONTROLS; i++) printf("%.17g ", (double)command[i]);
        printf("\n");
        fflush(stdout);
    }
    return 0;
}
