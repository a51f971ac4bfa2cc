"""What comes with the compiler: the C and C++ libraries, known by file or by symbol."""

import re

_FILE = re.compile(
    r"(?:lib(?:[cgm]|gcc|stdc\+\+|supc\+\+|c\+\+|c\+\+abi|unwind|atomic|nosys|rdimon|semihost|dl"
    r"|pthread|rt|mvec|gomp|omp|picolibc|clang_rt\.\w+)(?:[-_][\w.-]+)?\.(?:a|so|dylib|\d)"
    r"|(?:[Sr]|rdimon-|clang_rt\.)?crt\w*[\w-]*\.o$|linker stubs$)"
)
_MATH = (
    "a?(?:sin|cos|tan)h?|atan2|exp(?:2|10|m1)?|log(?:2|10|1p|b)?|pow|sqrt|cbrt|hypot|erfc?|[lt]gamma"
    "|fabs|floor|ceil|trunc|l{0,2}(?:round|rint)|nearbyint|fmod|remainder|fm(?:a|ax|in)|frexp|ldexp"
    "|modf|scalbl?n|copysign|nan|finite|sincos|nextafter"
)
_SYMBOL = re.compile(
    # C++'s own namespaces and operators, and the names that C reserves for its implementation.
    r"_Z(?:T[VIS]|GV|Z)*N?K?(?:S[tabsiod]|9__gnu_cxx|10__cxxabiv1|L?\d+__)|_Z(?:n[wa]|d[la])|_ZT[IS]P?K?[a-z]$"
    r"|_(?!Z|GLOBAL__|_wrap_)"
    rf"|(?:(?:{_MATH})[fl]?|w?mem(?:cpy|move|set|cmp|r?chr|align)|str(?:n?(?:len|cmp|cpy|cat|dup)"
    r"|r?chr|str|c?spn|to\w{1,3}|error(?:_r)?)|v?(?:f|s|sn|as)?i?(?:printf|scanf)|(?:m|c|re)alloc|free"
    r"|f(?:open|close|read|write|flush|seeko?|tello?|(?:put|get)w?[sc]|stat)|put(?:s|char)|abort|exit"
    r"|atexit|raise|signal|qsort|pthread_\w+|frame_dummy|(?:de)?register_tm_clones)$"
)


def is_toolchain_file(name: str) -> bool:
    return _FILE.match(name) is not None


def is_toolchain_symbol(name: str) -> bool:
    return _SYMBOL.match(name) is not None
