/* A fetal monitor's loop: lines of "FHR UC" or "FHR UC MHR" at 4 Hz in, one line an interval out.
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
        [FEWRISK_SIGNAL_DOUBTFUL] = "signal_doubtful",
    };
    static const char *const decisions[] = {
        [FEWRISK_UNSURE] = "unsure", [FEWRISK_CLEAR] = "clear", [FEWRISK_ALERT] = "alert",
    };
    static const char *const priorities[] = {"none", "low", "medium", "high"};
    fewrisk_event_t event;
    char line[128];

    if (fewrisk_self_test() != 0) {
        fputs("the model failed its self-test\n", stderr);
        return 1;
    }
    fewrisk_monitor_reset(&monitor); /* And again for each new patient. */
    while (fgets(line, sizeof line, stdin)) {
        float fhr, uc, mhr = 0;
        if (sscanf(line, "%f %f %f", &fhr, &uc, &mhr) < 2) {
            fputs("each line must hold FHR and UC, and may hold the mother's pulse\n", stderr);
            return 1;
        }
        if (!fewrisk_monitor_push_with_pulse(&monitor, fhr, uc, mhr, &event)) {
            continue;
        }
        /* The alarm is shown in every status: a lost signal does not end it. A device sounds
         * while event.alarms.sounding is 1, and its button calls fewrisk_monitor_acknowledge. */
        printf("%s %s %s %.7f %s", statuses[event.status], event.alarm ? "ALARM" : "-",
               decisions[event.score.decision], (double)event.score.risk,
               priorities[event.alarms.priority]);
        for (int cause = 0; cause < FEWRISK_CAUSES; ++cause) {
            if (event.alarms.standing[cause]) {
                printf(" %s", fewrisk_cause_name(cause));
            }
        }
        putchar('\n');
        fflush(stdout); /* Or an alarm would wait in the buffer of a pipe. */
    }
    return 0;
}
