// A program that needs no headers or libraries, so that clang can link it for any target. It lays
// out its registrations as ExecuTorch does. Other tests cover the real ones, on the host.

#define KEEP __attribute__((noinline))

namespace executorch::runtime {

struct Kernel {
  const char* name;
  const char* key;
  int (*function)(int);
};
struct Backend {
  const char* name;
  void* implementation;
};

Kernel kernels[16];
Backend backends[4];
int kernel_count, backend_count;
const char* volatile last_message;

KEEP int register_kernels(const Kernel* first, int count) {
  for (int i = 0; i < count; ++i) {
    volatile Kernel& slot = kernels[kernel_count++];
    slot.name = first[i].name, slot.key = first[i].key, slot.function = first[i].function;
  }
  return kernel_count;
}

KEEP int register_backend(const Backend& backend) {
  backends[backend_count].name = backend.name;
  backends[backend_count].implementation = backend.implementation;
  return ++backend_count;
}

KEEP int log(const char* message) {
  last_message = message;
  return kernel_count;
}

}  // namespace executorch::runtime

using namespace executorch::runtime;

volatile int sink;

template <int Steps, int Seed>
[[gnu::always_inline]] inline int work(int x) {
  if constexpr (Steps > 0) {
    sink = x = x * Seed + sink;
    return work<Steps - 1, Seed + 2>(x);
  }
  return x;
}

namespace torch::executor::native {

const int kLookup[500] = {1, 2, 3};

KEEP int only_for_large(int x) { return work<90, 3>(x) + kLookup[x]; }
KEEP int for_large_and_other(int x) { return work<70, 5>(x); }
KEEP int also_for_the_app(int x) { return work<80, 7>(x); }
KEEP int only_for_late(int x) { return work<100, 9>(x); }
KEEP int never_called(int x) { return work<120, 11>(x); }

KEEP int small_out(int x) { return x + log("demo::label.out"); }
KEEP int large_out(int x) { return only_for_large(for_large_and_other(also_for_the_app(x))); }
KEEP int other_out(int x) { return for_large_and_other(x) + log("Check failed (%s): other"); }
KEEP int late_out(int x) { return only_for_late(x + 1); }

}  // namespace torch::executor::native

using namespace torch::executor::native;

namespace {

Kernel table[] = {
    {"demo::small.out", nullptr, small_out},
#ifndef WITHOUT_LARGE
    {"demo::large.out", nullptr, large_out},
#endif
    {"demo::other.out", nullptr, other_out},
    {"demo::typed.out", "v1/6;0,1|6;0,1", small_out},
};
int registered = register_kernels(table, sizeof table / sizeof *table);

#ifdef AGAIN
Kernel again[] = {{"demo::small.out", nullptr, small_out}};
#if AGAIN
int registered_again = register_kernels(again, 1);
#else
extern "C" [[gnu::used, gnu::retain]] int register_by_hand() { return register_kernels(again, 1); }
#endif
#endif

#ifndef WITHOUT_LATE
KEEP int register_one(const char* name, int (*function)(int)) {
  const Kernel kernel{name, nullptr, function};
  return register_kernels(&kernel, 1);
}
int registered_late = register_one("demo::late.out", late_out);
#endif

#ifdef VIRTUAL
}  // namespace
struct Delegate {
  Delegate() { sink = 1; }
  virtual int run(int x);
};
int Delegate::run(int x) { return work<110, 13>(x); }
namespace {
Delegate state;
#else
int state;
#endif
Backend backend{"DemoBackend", &state};
int registered_backend = register_backend(backend);

}  // namespace

extern "C" __attribute__((visibility("default"))) int main() {
  log("AbsentBackend");
  return also_for_the_app(kernels[sink].function(log("aten::relu.out")));
}
