// Without exceptions std::get calls abort, which newlib links with its signals and its heap.
#pragma once
#include <variant>

template <typename Wanted, typename Variant>
auto& selbuild_get(Variant& variant) {
  auto* held = std::get_if<Wanted>(&variant);
  if (!held) __builtin_trap();
  return *held;
}

