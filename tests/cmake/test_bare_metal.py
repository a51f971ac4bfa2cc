"""What the one option takes from a firmware's C library, and what it leaves to the app."""

from pathlib import Path

import pytest
from cmake_support import model
from support import run_ok, write
from toy_build import CORTEX_M

# The ways in which the real runtime comes to need printf, the heap and exit handlers.
METHOD = """
#include <cstdio>
struct Loader { virtual ~Loader(); };
Loader::~Loader() {}
Loader loader;
int name_of(char* out, unsigned size, const char* name, const char* overload) {
  asm volatile("" : : "r"(&loader) : "memory");
  return snprintf(out, size, "%s%s%s", name, *overload ? "." : "", overload);
}
"""
MAIN = """
int name_of(char*, unsigned, const char*, const char*);
extern "C" int start() { static char name[8]; return name_of(name, 8, "aten::relu", "out"); }
"""
OWN_CALLS = """
#include <cstdio>
void* __dso_handle;
extern "C" int start() {
  char* volatile text = new char[9];
  snprintf(text, 9, "%f", 0.5 * text[0]);
  delete[] text;
  return name_of(text, 0, "", "");
}
"""
COSTLY = {"_svfprintf_r", "__aeabi_dmul", "_malloc_r", "_free_r", "free", "__register_exitproc"}


@pytest.mark.parametrize("has_own_calls", [False, True])
def test_only_the_apps_own_calls_bring_in_the_c_library(build, has_own_calls):
    write("executorch/runtime/method.cpp", METHOD)
    main = MAIN.partition('extern "C"')[0] + OWN_CALLS if has_own_calls else MAIN
    write("my app/main.cpp", main)
    build.append("target_sources(executorch_core PRIVATE runtime/method.cpp)", "executorch")
    build.append("add_executable(image main.cpp)\ntarget_link_libraries(image executorch_core)")
    build.append("target_link_options(image PRIVATE -nostartfiles -Wl,-estart)")
    write("my app/models/a.yaml", model(relu_out="Float"))
    build.configure("my app", **CORTEX_M)
    build.build("image")
    lines = run_ok("arm-none-eabi-nm", "--defined-only", build.binary / "image").splitlines()
    found = COSTLY.intersection(line.split()[-1] for line in lines)
    assert found >= COSTLY - {"__register_exitproc"} if has_own_calls else not found


def test_strings_are_joined_as_snprintf_joins_them(cli):
    header = Path(cli("cmake-dir").out.strip()).parent / "executorch/fit/join_strings.h"
    source = f"""
        #include "{header}"
        #undef snprintf
        #include <cstring>
        int main() {{
          for (size_t size = 0; size < 12; ++size) {{
            char ours[16] = "untouched", real[16] = "untouched";
            if (selbuild_join(ours, size, "", "add", "", ".out") !=
                snprintf(real, size, "%s%s%s", "add", "", ".out")) return 1;
            if (memcmp(ours, real, 16)) return 1;
          }}
          puts("alike");
        }}
    """
    run_ok("g++", "-w", write("join.cpp", source), "-o", "join")
    assert run_ok("./join") == "alike\n"
