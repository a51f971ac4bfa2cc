"""Selection inside the Vulkan backend: its shaders and its operators."""
