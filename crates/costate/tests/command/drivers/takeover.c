/* An operator holds the valve at 20 % for a while, and then hands over. Prints the first two commands after that. */
#include <math.h>
#include <stdio.h>

#include "controller.h"

int main(void) {
    controller_memory memory;
    float temp = 16.8f, goal = 24.0f, manual = 20.0f, broken = NAN, command;
    controller_init(&memory);
    for (int step = 0; step < 42; step++) {
        controller_step(&memory, &temp, &goal, &command);
        if (step < 40) {
            controller_track(&memory, &manual);
            controller_track(&memory, &broken);
        } else {
            printf("%.9g\n", command);
        }
    }
    return 0;
}
