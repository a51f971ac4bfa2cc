// Runs the fp32 operator, or with an argument the fp16 one.

#include <stdio.h>

int xnn_define_softmax(int is_half);

int main(int count, char** arguments) {
  (void)arguments;
  printf("%d\n", xnn_define_softmax(count - 1));
  return 0;
}
