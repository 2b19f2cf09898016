/* The memory of a Cortex-M board. The linker is given `ram_bytes`. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

stack_top = ORIGIN(RAM) + ram_bytes;

/* The emulator loads the data into RAM and clears the rest, so start-up has nothing to copy. */
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) *(.ARM.exidx*) } > FLASH
    .data : { *(.data*) } > RAM
    .bss : { *(.bss*) *(COMMON) } > RAM
}
