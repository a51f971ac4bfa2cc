/* A C source in a target must not be given a C++ header. */
int plain(void) { return 0; }
