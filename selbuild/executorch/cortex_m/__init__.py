"""The Cortex-M kernels, and CMSIS-NN, whose wrappers link every variant of a convolution."""
