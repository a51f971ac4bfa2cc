"""The dtype header under real compilers, read back, and the log of the tracing one."""

import re
from pathlib import Path

import pytest
from executorch_cpp import CPP, FLAGS, LIBRARIES
from support import COMPILERS, FIXTURES, run_ok, write

import selbuild
from selbuild import Selector
from selbuild.diagnostics import SelbuildError
from selbuild.executorch.dtypes.header import (
    compile_flags,
    op_variants_header,
    trace_header,
)
from selbuild.executorch.dtypes.plan import DtypePlan, resolve_dtypes
from selbuild.executorch.stored import read_op_variants
from selbuild.formats.cpp import string_literal
from selbuild.formats.selector import read_trace
from selbuild.inputs.classify import is_trace_log
from selbuild.model.build import DtypeTable
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType


def header_of(plan):
    return op_variants_header(plan.table, plan.needs)


APP = resolve_dtypes(selbuild.merge(map(selbuild.load, (FIXTURES / "models").glob("*.pte"))))
ODD_LABELS = ['"};', "back\\", "??/", "é", "\x7f", "two\nlines", "*/ //", "{0}", "%s"]
PLANS = {
    "app": APP,
    "empty": resolve_dtypes(Selector()),
    "everything": resolve_dtypes(Selector.get_nop_selector()),
    "one row": DtypePlan(DtypeTable(labels={"only": frozenset([DType.UInt64])})),
    "odd labels": DtypePlan(
        DtypeTable(labels={s: frozenset([DType(i)]) for i, s in enumerate(ODD_LABELS)})
    ),
}
REAL_DTYPES = (
    "Byte",
    "Char",
    "Short",
    "Int",
    "Long",
    "Half",
    "Float",
    "Double",
    "Bool",
    "BFloat16",
)


def install(directory, header):
    write(directory / "selected_op_variants.h", header)
    return compile_flags(str(directory))


def mask(plan, label):
    return sum(plan.table.allows(label, dtype) << dtype.value for dtype in EXECUTORCH_DTYPES)


@pytest.mark.parametrize("name", PLANS)
@pytest.mark.parametrize(("compiler", "level"), [("g++", "-O0"), ("clang++", "-O2")])
def test_header_answers_as_the_plan_does(tmp_path, name, compiler, level):
    """At compile time and at run time. Without optimisation it takes the portable branch."""
    plan = PLANS[name]
    labels = [*plan.table.labels, "", "add", "add.out2", "~", "operator ()"]
    asserts = "".join(
        f"static_assert(mask({string_literal(label)}) == {mask(plan, label)});\n"
        for label in labels
    )
    source = f"""
        #include <cstdio>
        constexpr unsigned mask(const char* label) {{
          unsigned bits = 0;
          for (int code = 0; code < {len(EXECUTORCH_DTYPES)}; ++code)
            bits |= should_include_kernel_dtype(label, executorch::aten::ScalarType(code)) << code;
          return bits;
        }}
        {asserts}
        int main(int count, char** labels) {{
          for (int i = 1; i < count; ++i) std::printf("%u\\n", mask(labels[i]));
        }}
    """
    flags = install(tmp_path, header_of(plan))
    main = write(tmp_path / "main.cpp", source)
    run_ok(compiler, *FLAGS, level, "-pedantic", *flags, main, "-o", tmp_path / "main")
    assert run_ok(tmp_path / "main", *labels).split() == [str(mask(plan, s)) for s in labels]


@pytest.mark.parametrize("level", ["-Os", "-O2"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_exactly_the_kept_cases_survive_compilation(tmp_path, compiler, level):
    labels = sorted({label for need in APP.needs.values() for label in need.labels} | {"unknown"})
    spellings = ["__func__" if label == "operator()" else string_literal(label) for label in labels]
    kernels = "".join(
        f"""void kernel{i}(Context& c, executorch::aten::ScalarType t) {{
          ET_SWITCH_REALHBBF16_TYPES(t, c, {spelling}, T, [] {{
            survivor<{i}, int(executorch::runtime::CppTypeToScalarType<T>::value)>();
          }});
        }}\n"""
        for i, spelling in enumerate(spellings)
    )
    source = (
        "#include <executorch/runtime/kernel/kernel_includes.h>\n"
        "using Context = executorch::runtime::KernelRuntimeContext;\n"
        f"template <int Label, int Dtype> void survivor();\n{kernels}"
    )
    flags = install(tmp_path, header_of(APP))
    if level == "-O2":  # As a checkout includes it.
        flags = [f"-I{tmp_path}", "-include", CPP / "late_hook.h"]
    output = tmp_path / "kernels.o"
    run_ok(compiler, *FLAGS, level, *flags, "-c", write(tmp_path / "k.cpp", source), "-o", output)
    symbols = run_ok("nm", "-C", output)
    survivors = re.findall(r"survivor<(\d+), (\d+)>", symbols)
    assert {(labels[int(i)], DType(int(code)).name) for i, code in survivors} == {
        (label, name)
        for label in labels
        for name in REAL_DTYPES
        if APP.table.allows(label, DType[name])
    }
    assert not re.search("op_variants|strcmp|should_include", symbols)


@pytest.mark.parametrize("header", [header_of(APP), trace_header()], ids=["app", "trace"])
def test_force_including_gets_on_with_a_checkouts_hook_and_leaves_c_alone(tmp_path, header):
    hook = tmp_path / "checkout/executorch/kernels/portable/cpu/selective_build.h"
    write(hook, "#pragma once\n#define FROM_CHECKOUT 1\n" + (CPP / "late_hook.h").read_text())
    flags = [*install(tmp_path, header), f"-I{tmp_path / 'checkout'}", "-fsyntax-only"]
    source = f"static_assert(FROM_CHECKOUT);\n#include <{hook}>\n"
    run_ok("g++", *FLAGS, *flags, write(tmp_path / "kernel.cpp", source))
    run_ok("g++", *FLAGS, "-include", hook, *flags, tmp_path / "kernel.cpp")
    run_ok("g++", "-Werror", *flags, "-x", "c", write(tmp_path / "plain.c", "int x;\n"))


def test_force_including_needs_no_path_that_an_old_checkout_looks_under(tmp_path):
    hook = """
        #pragma once
        #ifdef EXECUTORCH_SELECTIVE_BUILD_DTYPE
        #include <executorch/kernels/portable/cpu/selected_op_variants.h>
        #else
        constexpr bool should_include_kernel_dtype(const char*, executorch::aten::ScalarType) {
          return true;
        }
        #endif
    """
    write(tmp_path / "old/executorch/kernels/portable/cpu/selective_build.h", hook)
    source = """
        #include <executorch/kernels/portable/cpu/selective_build.h>
        static_assert(!should_include_kernel_dtype("add.out", executorch::aten::ScalarType::QInt8));
    """
    flags = [*install(tmp_path, header_of(APP)), f"-I{tmp_path / 'old'}", "-fsyntax-only"]
    run_ok("g++", *FLAGS, *flags, write(tmp_path / "kernel.cpp", source))


@pytest.mark.parametrize("compiler", COMPILERS)
def test_trace_header_refuses_at_compile_time_and_records_at_run_time(tmp_path, compiler):
    source = """
        #include <string>
        using executorch::aten::ScalarType;
        static_assert(!should_include_kernel_dtype("add.out", ScalarType::Float));
        int main() {
          // More labels than it can remember, all through one buffer, and each asked twice.
          char label[100];
          for (int i = 0; i < 600; ++i) {
            std::snprintf(label, sizeof(label), i % 100 ? "k%d" : "k%080d", i % 300);
            if (!should_include_kernel_dtype(label, ScalarType::UInt64)) return 1;
          }
        }
    """
    flags = [*install(tmp_path, trace_header()), "-DSELBUILD_TRACE_PRINTF=std::printf"]
    main = write(tmp_path / "main.cpp", source)
    run_ok(compiler, *FLAGS, "-O2", *flags, main, *LIBRARIES, "-o", tmp_path / "main")
    log = run_ok(tmp_path / "main")
    assert len(log.splitlines()) < 400
    assert list(read_trace(log, "log").kernel_metadata.values()) == [["UInt64"]] * 300


@pytest.mark.parametrize("name", PLANS)
def test_header_reads_back(name):
    assert read_op_variants(header_of(PLANS[name]), "h").labels == PLANS[name].table.labels


def test_trace_header_reads_back_as_refusing_nothing_and_is_not_itself_a_trace():
    assert read_op_variants(trace_header(), "h").allows("add.out", DType.Short)
    assert not is_trace_log(trace_header().encode())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("variants/1", "variants/2", "cannot tell what this header allows"),
        ('{"relu.out", Float', '{"relu.out", Flaot', "unknown dtype 'Flaot'"),
        ('{"relu.out"', '{"a.out"', "out of order"),
        ('{"relu.out"', '// {"relu.out"', "not a row"),
    ],
)
def test_a_changed_header_is_refused(old, new, message):
    with pytest.raises(SelbuildError, match=message):
        read_op_variants(header_of(APP).replace(old, new), "h")


def test_a_trace_is_an_input_whatever_the_logger_adds_and_survives_merging(cli):
    write(
        "logcat.txt",
        "--------- beginning of main\r\n"
        '01-02 03:04:05.678  12  34 I app: selbuild-trace/1 dtype=Half label="warp"\r\n'
        "loading: {model}\r\n"
        '\x1b[32mselbuild-trace/1 dtype=Int label="a b"\x1b[0m'
        'selbuild-trace/1 dtype=Long label="warp"\n',
    )
    assert cli("merge", "logcat.txt", "-o", "merged.yaml").code == 0
    merged = selbuild.load("merged.yaml")
    assert merged.kernel_metadata == {"a b": ["Int"], "warp": ["Half", "Long"]}
    assert merged.traced_labels == {"a b", "warp"}


def test_every_damaged_record_is_located(cli):
    write(
        "log",
        'selbuild-trace/1 dtype=Half label="fine"\n'
        'I: selbuild-trace/1 dtype=Half label="cut sho\n'
        'selbuild-trace/2 dtype=Half label="x"\n'
        'selbuild-trace/1 dtype=Unknown label="x"\n'
        'selbuild-trace/1 dtype=Half label="aselbuild-trace/1 dtype=Int label="b"\n',
    )
    result = cli("emit", "log", "--target", "executorch", "-o", "gen")
    assert result.code == 2
    assert re.findall(r"^log:(\d+:\d+): error\[([\w-]+)\]", result.err, re.MULTILINE) == [
        ("2:4", "bad-trace"),
        ("3:1", "unsupported-version"),
        ("4:1", "unknown-dtype"),
        ("5:1", "bad-trace"),
    ]
    assert not Path("gen").exists()
