// Code that holds operators' names, as an app's own lists do, and registers none of them.

#include <map>
#include <set>
#include <string>
#include <vector>

namespace {
int handler(int x) { return x + 1; }
}  // namespace

std::set<std::string> known{"aten::neg.out"};
std::string single = "aten::cos.out";
std::vector<const char*> listed{"aten::sin.out", "VulkanBackend"};
std::map<std::string, int (*)(int)> handlers{{"aten::tanh.out", handler}};

#ifdef WITH_TABLE
struct Row {
  const char* name;
  const char* remark;
  int (*function)(int);
} rows[] = {{"aten::exp.out", nullptr, handler}};
#endif
