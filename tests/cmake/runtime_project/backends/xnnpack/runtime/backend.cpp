// Registers the backend, and finds the definition of a node as the real one does.

#include <executorch/runtime/backend/interface.h>

extern "C" int xnn_define_softmax(int is_half);

namespace fb_xnnpack {
enum class XNodeUnion { XNNSoftmax, XNNAdd };
}

namespace delegate {

int defineSoftmaxNode(int is_half) {
  return xnn_define_softmax(is_half);
}

int defineAddNode(int) {
  return 7;
}

#define _DEFINE(kind) case fb_xnnpack::XNodeUnion::XNN##kind: return &define##kind##Node;

static int (*definition(fb_xnnpack::XNodeUnion kind))(int) {
  switch (kind) {
    _DEFINE(Softmax)
    _DEFINE(Add)
  }
  return nullptr;
}

}  // namespace delegate

extern "C" int run_node(int kind, int is_half) {
  return delegate::definition(fb_xnnpack::XNodeUnion(kind))(is_half);
}

static executorch::runtime::BackendInterface* instance = reinterpret_cast<decltype(instance)>(&instance);
static executorch::runtime::Backend backend{"XnnpackBackend", instance};
static auto status = executorch::runtime::register_backend(backend);
