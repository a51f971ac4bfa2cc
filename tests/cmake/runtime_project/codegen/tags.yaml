- tag: core
  desc: Unused, but the generator wants a list.
