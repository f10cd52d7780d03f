/* Scores rows.bin into scores.bin. Prints the self-test's result and the deepest stack seen. */
#include <stdio.h>

#include "model.h"

#ifdef __ARM_ARCH_7EM__
/* With no operating system nothing else writes below the stack pointer, so paint it. */
#define PAINTED 16384
#define PAINT() \
    volatile uint32_t *top; \
    __asm__ volatile("mov %0, sp" : "=r"(top)); \
    for (int at = 1; at <= PAINTED; ++at) top[-at] = 0xA5A5A5A5u
#define MEASURE() \
    for (int at = PAINTED; 4 * at > deepest; --at) \
        if (top[-at] != 0xA5A5A5A5u) deepest = 4 * at
#else
#define PAINT() (void)0
#define MEASURE() (void)0
#endif

int main(void) {
    FILE *rows = fopen("rows.bin", "rb"), *scores = fopen("scores.bin", "wb");
    float features[FEWRISK_N_FEATURES];
    fewrisk_score_t score;
    int deepest = 0, status;
    {
        PAINT();
        status = fewrisk_self_test();
        MEASURE();
    }
    while (fread(features, sizeof features, 1, rows) == 1) {
        PAINT();
        fewrisk_score(features, &score);
        MEASURE();
        const float fields[] = {score.risk, score.low, score.high, (float)score.decision,
                                (float)score.reasons};
        fwrite(fields, sizeof fields, 1, scores);
    }
    printf("%d %d\n", status, deepest);
    return fclose(rows) || fclose(scores);
}
