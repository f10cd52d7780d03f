/* Starts a program on QEMU's MPS2 boards. newlib does the rest through semihosting. */
#include <stdint.h>
#include <unistd.h>

extern void _start(void);

static void reset(void) {
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* Turn the FPU on. */
    __asm__ volatile("dsb; isb");
    _start();
}

static void fault(void) {
    _exit(70);
}

/* The first stack pointer, then reset, NMI and hard fault. */
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20010000, reset, fault, fault,
};
