"""Selection inside CMSIS-NN, whose wrappers link every variant of a convolution."""
