/* A fetal monitor's loop: "FHR UC" pairs at 4 Hz in, one line an interval out.
 *
 *     fewrisk export model.fewrisk --fhr --target c -o monitor
 *     cc -std=c99 -O2 -Imonitor fhr_host.c monitor/model.c -lm -o fhr_host
 */
#include <stdio.h>

#include "model.h"

static fewrisk_monitor_t monitor;

int main(void) {
    static const char *const statuses[] = {
        [FEWRISK_WARMING_UP] = "warming_up",
        [FEWRISK_SIGNAL_LOST] = "signal_lost",
        [FEWRISK_SCORING] = "scoring",
    };
    static const char *const decisions[] = {
        [FEWRISK_UNSURE] = "unsure", [FEWRISK_CLEAR] = "clear", [FEWRISK_ALERT] = "alert",
    };
    fewrisk_event_t event;
    float fhr, uc;
    int read;

    if (fewrisk_self_test() != 0) {
        fputs("the model failed its self-test\n", stderr);
        return 1;
    }
    fewrisk_monitor_reset(&monitor); /* And again for each new patient. */
    while ((read = scanf("%f %f", &fhr, &uc)) == 2) {
        if (fewrisk_monitor_push(&monitor, fhr, uc, &event)) {
            /* The alarm is shown in every status: a lost signal does not end it. */
            printf("%s %s %s %.7f\n", statuses[event.status], event.alarm ? "ALARM" : "-",
                   decisions[event.score.decision], (double)event.score.risk);
        }
    }
    if (read != EOF) {
        fputs("each sample must be two numbers, FHR and UC\n", stderr);
        return 1;
    }
    return 0;
}
