// A node definition with the backend's signature, in the file that takes its address.

#ifdef LIBCXX  // The inline namespace of a libc++, of which only the names matter here.
namespace std {
inline namespace LIBCXX {
template <class> struct hash;
template <class> struct equal_to;
template <class> struct allocator;
template <class, class> struct pair;
template <class K, class V, class = hash<K>, class = equal_to<K>,
          class = allocator<pair<const K, V>>>
class unordered_map {};
}  // namespace LIBCXX
}  // namespace std
#else
#include <unordered_map>
#endif

struct xnn_subgraph;
namespace fb_xnnpack {
struct XNode;
struct XNNGraph;
}  // namespace fb_xnnpack

namespace executorch::backends::xnnpack::delegate {
int defineConv2dNode(xnn_subgraph*, const std::unordered_map<unsigned, unsigned>&,
                     const fb_xnnpack::XNode*, const fb_xnnpack::XNNGraph*) noexcept {
  return 0;
}
}  // namespace executorch::backends::xnnpack::delegate

int main() {
  auto* volatile define = &executorch::backends::xnnpack::delegate::defineConv2dNode;
  return define(nullptr, {}, nullptr, nullptr);
}
