"""What a kernel's C++ proves about the calls that it refuses."""
