/* Steps RUNS controllers at once: reads the inputs of all as raw floats, and writes the commands of all. */
#include <stdio.h>

#include "controller.h"

static controller_memory memory[RUNS];
static float inputs[RUNS][CONTROLLER_STATES + CONTROLLER_REFERENCES], commands[RUNS][CONTROLLER_CONTROLS];

int main(void) {
    for (int run = 0; run < RUNS; run++) controller_init(&memory[run]);
    while (fread(inputs, sizeof inputs, 1, stdin) == 1) {
        for (int run = 0; run < RUNS; run++) {
            controller_step(&memory[run], inputs[run], inputs[run] + CONTROLLER_STATES, commands[run]);
        }
        if (fwrite(commands, sizeof commands, 1, stdout) != 1 || fflush(stdout) != 0) return 1;
    }
    return 0;
}
