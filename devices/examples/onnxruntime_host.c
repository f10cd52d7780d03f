/* A host for model.onnx on onnxruntime's C API, with the input and output of host.c.
 * onnxruntime does not check the file's checksum: docs/devices.md shows how to, before each start.
 *
 *     cc -std=c99 -O2 -I"$ONNXRUNTIME_INCLUDE" onnxruntime_host.c -lonnxruntime -o host
 *     ./host model.onnx
 */
#define _POSIX_C_SOURCE 200112L
#include <stdio.h>
#include <stdlib.h>

#include "onnxruntime_c_api.h"
#include "read_row.h"

enum { OLDEST_API = 15, RISK = 0, LOW, HIGH, DECISION, REASONS, FIELDS };

static const OrtApi *ort;

static void check(OrtStatus *status) {
    if (status) {
        fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
        exit(1);
    }
}

static int64_t feature_count(const OrtSession *session) {
    OrtTypeInfo *type;
    const OrtTensorTypeAndShapeInfo *tensor;
    int64_t shape[2] = {0, 0};
    check(ort->SessionGetInputTypeInfo(session, 0, &type));
    check(ort->CastTypeInfoToTensorInfo(type, &tensor));
    check(ort->GetDimensions(tensor, shape, 2));
    ort->ReleaseTypeInfo(type);
    return shape[1];
}

/* A tensor of one row, over the caller's memory. */
static OrtValue *row_over(float *values, int64_t count) {
    const int64_t shape[] = {1, count};
    OrtMemoryInfo *memory;
    OrtValue *row;
    check(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    check(ort->CreateTensorWithDataAsOrtValue(memory, values, (size_t)count * sizeof *values, shape,
                                              2, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &row));
    ort->ReleaseMemoryInfo(memory);
    return row;
}

int main(int argc, char **argv) {
    static const char *const decisions[] = {"unsure", "clear", "alert"};
    const char *const input_name = "features", *const output_name = "score";
    OrtEnv *environment;
    OrtSessionOptions *options;
    OrtSession *session;
    float score[FIELDS];

    /* This must come first: the API's own switch is too late for the start-up event. */
    setenv("ORT_DISABLE_TELEMETRY", "1", 1);
    ort = OrtGetApiBase()->GetApi(OLDEST_API);
    if (argc != 2 || !ort) {
        fputs("usage: host MODEL.onnx, with onnxruntime 1.15 or later\n", stderr);
        return 2;
    }
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "fewrisk", &environment));
    check(ort->DisableTelemetryEvents(environment));
    check(ort->CreateSessionOptions(&options));
    check(ort->SetIntraOpNumThreads(options, 1)); /* A pool of threads spins between calls. */
    check(ort->CreateSession(environment, argv[1], options, &session));

    const int64_t count = feature_count(session);
    float *features = calloc((size_t)count, sizeof *features);
    if (!features) {
        return 1;
    }
    OrtValue *input = row_over(features, count), *output = row_over(score, FIELDS);
    while (read_row(features, (size_t)count)) {
        const OrtValue *filled = input;
        check(ort->Run(session, NULL, &input_name, &filled, 1, &output_name, 1, &output));
        /* Act on the decision. The risk is NaN when the input is unusable. */
        printf("%s %.7f %.7f %.7f %u\n", decisions[(int)score[DECISION]], (double)score[RISK],
               (double)score[LOW], (double)score[HIGH], (unsigned)score[REASONS]);
        fflush(stdout);
    }

    ort->ReleaseValue(output);
    ort->ReleaseValue(input);
    free(features);
    ort->ReleaseSession(session);
    ort->ReleaseSessionOptions(options);
    ort->ReleaseEnv(environment);
    return 0;
}
