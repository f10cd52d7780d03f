/* A ward monitor's loop: "SECONDS NAME VALUE" lines in, one line for each out. A line with only the
 * seconds lets time pass.
 *
 *     fewrisk export ward.fewrisk --vitals --target c -o monitor
 *     cc -std=c99 -O2 -Imonitor vitals_host.c monitor/model.c -lm -o vitals_host
 */
#include <math.h>
#include <stdio.h>

#include "model.h"

static fewrisk_monitor_t monitor;

static void show(const fewrisk_event_t *event) {
    static const char *const decisions[] = {
        [FEWRISK_UNSURE] = "unsure", [FEWRISK_CLEAR] = "clear", [FEWRISK_ALERT] = "alert",
    };
    const int alarm = event->alarms.priority >= FEWRISK_PRIORITY_MEDIUM;
    printf("%s %.7f %s", decisions[event->score.decision], (double)event->score.risk,
           alarm ? "ALARM" : "-");
    for (int cause = 0; cause < FEWRISK_CAUSES; ++cause) {
        if (event->alarms.standing[cause]) {
            printf(" %s", fewrisk_cause_name(cause));
        }
    }
    putchar('\n');
    fflush(stdout); /* Or an alarm would wait in the buffer of a pipe. */
}

/* NULL when the line was taken, or else what is wrong with it. */
static const char *push_line(const char *line, fewrisk_event_t *event) {
    char name[64];
    float seconds, value, values[FEWRISK_SIGNALS];
    const int fields = sscanf(line, "%f %63s %f", &seconds, name, &value);
    for (int signal = 0; signal < FEWRISK_SIGNALS; ++signal) {
        values[signal] = NAN;
    }
    if (fields == 3) {
        const int signal = fewrisk_signal_named(name);
        if (signal < 0) {
            return "no signal has this name";
        }
        values[signal] = value;
    } else if (fields != 1) {
        return "a line is SECONDS, or SECONDS NAME VALUE";
    }
    switch (fewrisk_monitor_push(&monitor, seconds, values, event)) {
    case FEWRISK_TAKEN: return NULL;
    case FEWRISK_BAD_TIME: return "seconds count from admission, and never run backwards";
    default:
        /* A refused push stops the clock. Let time pass, so that a probe which sends only error
         * codes goes stale and raises its technical alarm. */
        if (fewrisk_monitor_push(&monitor, seconds, NULL, event) == FEWRISK_TAKEN) {
            show(event);
        }
        return "the value is not valid";
    }
}

int main(void) {
    char line[256];
    fewrisk_event_t event;
    int refused = 0;

    if (fewrisk_self_test() != 0) {
        fputs("the model failed its self-test\n", stderr);
        return 1;
    }
    fewrisk_monitor_reset(&monitor); /* And again for each new patient. */
    while (fgets(line, sizeof line, stdin)) {
        const char *const fault = push_line(line, &event);
        if (fault) { /* No value was taken, so go on with the next line. */
            fprintf(stderr, "%s: %s", fault, line);
            refused = 1;
        } else {
            show(&event);
        }
    }
    return refused;
}
