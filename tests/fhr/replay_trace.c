/* Replays trace.bin, pairs of FHR and UC, into events.bin; an infinite pair is a new patient.
 * Prints the self-test's result, the monitor's size and, on bare metal, the deepest stack. */
#include <math.h>
#include <stdio.h>

#include "model.h"

#define PAINTED 65536
#define PAINT 0xA5A5A5A5u

static fewrisk_monitor_t monitor;

int main(void) {
    FILE *trace = fopen("trace.bin", "rb"), *events = fopen("events.bin", "wb");
    fewrisk_event_t event;
    float sample[2];
    int deepest = 0;
#ifdef __ARM_ARCH_7EM__
    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (int at = 1; at <= PAINTED; ++at) top[-at] = PAINT;
#endif
    const int status = fewrisk_self_test();
    fewrisk_monitor_reset(&monitor);
    while (fread(sample, sizeof sample, 1, trace) == 1) {
        if (isinf(sample[0]) && isinf(sample[1])) {
            fewrisk_monitor_reset(&monitor);
        } else if (fewrisk_monitor_push(&monitor, sample[0], sample[1], &event)) {
            const float fields[] = {event.score.risk, event.score.low, event.score.high,
                                    (float)event.score.decision, (float)event.status,
                                    (float)event.alarm};
            fwrite(fields, sizeof fields, 1, events);
        }
    }
#ifdef __ARM_ARCH_7EM__
    for (int at = 1; at <= PAINTED; ++at)
        if (top[-at] != PAINT) deepest = 4 * at;
#endif
    printf("%d %d %d\n", status, (int)sizeof monitor, deepest);
    return fclose(trace) || fclose(events);
}
