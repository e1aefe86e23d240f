// Serves a SavedModel from C, with no Python in the process. See docs/serving.md.
//
// Each input is a file of raw float32 numbers. The output is printed: first its shape, and then its
// numbers, one on each line.

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

enum { kMaxInputs = 16, kMaxRank = 8 };

static _Noreturn void Fail(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  exit(EXIT_FAILURE);
}

static void Check(const TF_Status* status, const char* action) {
  if (TF_GetCode(status) != TF_OK) Fail("Could not %s: %s", action, TF_Message(status));
}

// Takes a name as saved_model_cli shows it, such as "serving_default_boxes:0".
static TF_Output FindTensor(TF_Graph* graph, char* name) {
  char* colon = strrchr(name, ':');
  const int index = colon ? atoi(colon + 1) : 0;
  if (colon) *colon = '\0';
  TF_Operation* operation = TF_GraphOperationByName(graph, name);
  if (!operation || index < 0 || index >= TF_OperationNumOutputs(operation)) {
    Fail("The model has no tensor %s:%d. saved_model_cli shows the names.", name, index);
  }
  const TF_Output tensor = {operation, index};
  if (TF_OperationOutputType(tensor) != TF_FLOAT) Fail("%s:%d must be float32.", name, index);
  return tensor;
}

static TF_Tensor* ReadTensor(const char* shape, const char* path) {
  int64_t sizes[kMaxRank];
  int rank = 0;
  size_t bytes = sizeof(float);
  for (const char* next = shape; *next; ++rank) {
    char* end;
    const long long size = strtoll(next, &end, 10);
    if (rank == kMaxRank || end == next || size < 0 ||
        __builtin_mul_overflow(bytes, size, &bytes)) {
      Fail("A shape must be up to %d sizes, such as 1,32,32,3, but it is %s.", kMaxRank, shape);
    }
    sizes[rank] = size;
    next = end + (*end == ',');
  }
  FILE* file = fopen(path, "rb");
  if (!file) Fail("Could not open %s.", path);
  if (fseek(file, 0, SEEK_END) || (size_t)ftell(file) != bytes) {
    Fail("%s must hold %zu bytes, for float32 of shape %s.", path, bytes, shape);
  }
  rewind(file);
  TF_Tensor* tensor = TF_AllocateTensor(TF_FLOAT, sizes, rank, bytes);
  if (fread(TF_TensorData(tensor), 1, bytes, file) != bytes) Fail("Could not read %s.", path);
  fclose(file);
  return tensor;
}

static void PrintTensor(const TF_Tensor* tensor) {
  for (int axis = 0; axis < TF_NumDims(tensor); ++axis) {
    printf("%s%" PRId64, axis ? "," : "", TF_Dim(tensor, axis));
  }
  printf("\n");
  const float* numbers = TF_TensorData(tensor);
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); ++i) printf("%.9g\n", numbers[i]);
}

int main(int argc, char** argv) {
  TF_Status* status = TF_NewStatus();

  // The libraries register their ops as they load, so they must come before the model.
  for (++argv, --argc; argc >= 2 && !strcmp(argv[0], "--load"); argv += 2, argc -= 2) {
    TF_Library* library = TF_LoadLibrary(argv[1], status);
    Check(status, "load a library");
    TF_DeleteLibraryHandle(library);  // The library itself stays loaded.
  }
  const int count = (argc - 2) / 3;
  if (argc < 2 || argc != 2 + 3 * count || count > kMaxInputs) {
    Fail("Usage: serve [--load LIBRARY]... MODEL OUTPUT [INPUT SHAPE FILE]...");
  }

  const char* tag = "serve";
  TF_Graph* graph = TF_NewGraph();
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Session* session =
      TF_LoadSessionFromSavedModel(options, NULL, argv[0], &tag, 1, graph, NULL, status);
  Check(status, "load the model");

  const TF_Output output = FindTensor(graph, argv[1]);
  TF_Output inputs[kMaxInputs];
  TF_Tensor* values[kMaxInputs];
  for (int i = 0; i < count; ++i) {
    inputs[i] = FindTensor(graph, argv[2 + 3 * i]);
    values[i] = ReadTensor(argv[3 + 3 * i], argv[4 + 3 * i]);
  }

  // A server would repeat this call, from as many threads as it likes.
  TF_Tensor* result;
  TF_SessionRun(session, NULL, inputs, values, count, &output, &result, 1, NULL, 0, NULL, status);
  Check(status, "run the model");
  PrintTensor(result);

  TF_DeleteTensor(result);
  for (int i = 0; i < count; ++i) TF_DeleteTensor(values[i]);
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return EXIT_SUCCESS;
}
