// Prints the five best classes for a 224x224 binary PPM image. CMakeLists.txt builds it.
#include <algorithm>
#include <cstddef>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include "resnet18.h"

int main(int argc, char** argv) {
  std::ifstream file(argc == 2 ? argv[1] : "", std::ios::binary);
  std::string format;
  int width = 0, height = 0, levels = 0;
  std::vector<uint8_t> pixels(RESNET18_PIXELS_SIZE);
  (file >> format >> width >> height >> levels)
      .ignore()
      .read(reinterpret_cast<char*>(pixels.data()), pixels.size());
  if (!file || format != "P6" || width != 224 || height != 224 || levels != 255) {
    std::cerr << "usage: classify IMAGE.ppm, of 224x224 pixels\n";
    return 2;
  }

  std::vector<std::byte> workspace(resnet18_workspace_size());
  std::vector<float> scores(RESNET18_SCORES_SIZE);
  if (const int status = resnet18_run(pixels.data(), scores.data(), workspace.data());
      status != RESNET18_OK) {
    std::cerr << "The model failed with status " << status << "\n";
    return 1;
  }

  std::vector<int> labels(scores.size());
  std::iota(labels.begin(), labels.end(), 0);
  std::partial_sort(labels.begin(), labels.begin() + 5, labels.end(),
                    [&](int a, int b) { return scores[a] > scores[b]; });
  std::cout << std::fixed << std::setprecision(4);
  for (int rank = 0; rank < 5; ++rank)
    std::cout << "class " << labels[rank] << ": " << scores[labels[rank]] << "\n";
}
