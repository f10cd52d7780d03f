/* A host for the generated C: one patient's features a line in, one score a line out.
 * Values are separated by spaces, with "nan" for a missing one and a category as its code.
 *
 *     fewrisk export model.fewrisk --target c -o model
 *     cc -std=c99 -O2 -Imodel host.c model/model.c -lm -o host
 */
#include <stdio.h>
#include <string.h>

#include "model.h"
#include "read_row.h"

int main(void) {
    static const char *const decisions[] = {
        [FEWRISK_UNSURE] = "unsure", [FEWRISK_CLEAR] = "clear", [FEWRISK_ALERT] = "alert",
    };
    float features[FEWRISK_N_FEATURES];
    fewrisk_score_t score;

    if (fewrisk_self_test() != 0 || strcmp(fewrisk_model_id(), FEWRISK_MODEL_ID) != 0) {
        fputs("the model is damaged, or is not the one that this host was built for\n", stderr);
        return 1;
    }
    while (read_row(features, FEWRISK_N_FEATURES)) {
        fewrisk_score(features, &score);
        /* Act on the decision. The risk is NaN when the input is unusable. */
        printf("%s %.7f %.7f %.7f %u\n", decisions[score.decision], (double)score.risk,
               (double)score.low, (double)score.high, (unsigned)score.reasons);
        fflush(stdout);
    }
    return 0;
}
