"""One module per input shape, each turning a file into values."""
