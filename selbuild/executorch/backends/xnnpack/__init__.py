"""Selection inside XNNPACK: from the nodes of delegated programs to the functions to drop."""

BACKEND = "XnnpackBackend"
# What reports call a build of it from which nothing is dropped.
WHOLE = "all of XNNPACK"
