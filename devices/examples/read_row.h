/* The examples' stand-in for a device's sensors: a line of numbers on standard input. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns 0 at the end of the input. A line that is not exactly `count` numbers becomes
 * infinities, which the model answers with "unsure". */
static int read_row(float *features, size_t count) {
    static char line[1 << 16];
    char *next = line, *end;
    int sound = 1;

    if (!fgets(line, sizeof line, stdin)) {
        return 0;
    }
    for (size_t at = 0; at < count; ++at, next = end) {
        features[at] = strtof(next, &end);
        sound &= end != next && strchr(" \t\r\n", *end) != NULL;
    }
    sound &= next[strspn(next, " \t\r\n")] == '\0';
    while (!strchr(line, '\n') && fgets(line, sizeof line, stdin)) {
        sound = 0; /* The rest of a line that is too long. */
    }
    for (size_t at = 0; at < count && !sound; ++at) {
        features[at] = INFINITY;
    }
    return 1;
}
