"""Selection inside XNNPACK: from the nodes of delegated programs to the functions to drop."""
