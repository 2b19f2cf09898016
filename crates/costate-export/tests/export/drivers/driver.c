/* Reads steps and writes commands, in binary. The commands overwrite the inputs, and the memory starts dirty. */
#include <stdio.h>
#include <string.h>

#include "controller.h"

enum { NORMAL = CONTROLLER_STATES + CONTROLLER_REFERENCES, UNIFORM = NORMAL + CONTROLLER_CONTROLS };

int main(void) {
    controller_memory memory;
    float call, row[UNIFORM + 1];
    const float *reference = CONTROLLER_REFERENCES ? row + CONTROLLER_STATES : NULL;
    memset(&memory, 0xff, sizeof memory);
    controller_init(&memory);
    while (fread(&call, sizeof call, 1, stdin) && fread(row, sizeof row, 1, stdin)) {
        if (call == 1) controller_restart(&memory);
#ifdef RANDOMISED
        if (call == 2) controller_sample(&memory, row, reference, row + NORMAL, row[UNIFORM], row);
#endif
        if (call != 2) controller_step(&memory, row, reference, row);
        fwrite(row, sizeof(float), CONTROLLER_CONTROLS, stdout);
    }
    return 0;
}
