/* Prints the five best classes for a 224x224 binary PPM image.

   cc classify.c -L. -lresnet18 -Wl,-rpath,'$ORIGIN' -o classify */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "resnet18.h"

int main(int argc, char** argv) {
  static uint8_t pixels[RESNET18_PIXELS_SIZE];
  static float scores[RESNET18_SCORES_SIZE];

  FILE* file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  int width = 0, height = 0;
  if (file == NULL || fscanf(file, "P6 %d %d 255%*c", &width, &height) != 2 || width != 224 ||
      height != 224 || fread(pixels, sizeof pixels, 1, file) != 1) {
    fputs("usage: classify IMAGE.ppm, of 224x224 pixels\n", stderr);
    return 2;
  }
  fclose(file);

  void* workspace = resnet18_create_workspace();
  const int status = resnet18_run(pixels, scores, workspace);
  free(workspace);
  if (status != RESNET18_OK) {
    fprintf(stderr, "The model failed with status %d\n", status);
    return 1;
  }

  for (int rank = 0; rank < 5; ++rank) {
    int best = 0;
    for (int label = 1; label < RESNET18_SCORES_SIZE; ++label) {
      if (scores[label] > scores[best]) best = label;
    }
    printf("class %d: %.4f\n", best, scores[best]);
    scores[best] = -INFINITY;
  }
  return 0;
}
