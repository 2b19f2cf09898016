/* Prints a command for each line of one measurement and two references. */
#include <stdio.h>

#include "controller.h"

int main(void) {
    controller_memory memory;
    float seen, reference[2], command;
    controller_init(&memory);
    while (scanf("%f %f %f", &seen, &reference[0], &reference[1]) == 3) {
        controller_step(&memory, &seen, reference, &command);
        printf("%.9g\n", command);
    }
    return 0;
}
