"""The program reader, beside ExecuTorch's own."""

import re
import resource
import struct
import sys

import pytest
import torch
from executorch.codegen.tools import gen_oplist
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import (
    serialize_from_bundled_program_to_flatbuffer,
)
from executorch.exir import (
    EdgeCompileConfig,
    to_edge,
    to_edge_transform_and_lower,
)
from executorch.exir._serialize._program import deserialize_pte_binary, serialize_pte_binary
from executorch.exir.schema import Tensor
from modules import Function
from support import FIXTURES, field_numbers, package_dir, run_ok, write

import selbuild
from selbuild import SelbuildError
from selbuild.executorch import program as pte
from selbuild.inputs.selection import read_contents

pytestmark = pytest.mark.filterwarnings("ignore")
RANKER = FIXTURES / "models" / "feed_ranker.pte"


def export(function, *inputs, **options):
    return torch.export.export(Function(function), inputs, **options)


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    ones = torch.ones(4, 2)
    methods = {
        "mixed": export(lambda a, b: torch.cat([a, b]), ones.half(), ones),
        "scalars": export(lambda a: (a > 0.5, a > 1), ones.int()),
        "index": export(lambda a, i: a[:, i], ones, torch.tensor([0])),
        "branch": export(lambda a: torch.cond(a.sum() > 0, torch.sin, torch.cos, (a,)), ones),
        "dynamic": export(
            lambda a: a.reshape(a.shape[0] * 2) + 1,
            ones,
            dynamic_shapes={"inputs": ({0: torch.export.Dim("n", max=8)},)},
        ),
    }
    edge = to_edge(methods, compile_config=EdgeCompileConfig(_check_ir_validity=False))
    return write(tmp_path_factory.mktemp("pte") / "m.pte", edge.to_executorch().buffer)


def test_operators_and_keys_are_upstreams(varied):
    for path in [varied, *(FIXTURES / "models").glob("*.pte")]:
        selector = selbuild.load(path)
        assert set(selector.operators) == set(gen_oplist._get_operators(str(path)))
        keys = gen_oplist._get_kernel_metadata_for_model(str(path))
        assert selector.et_kernel_metadata == {name: sorted(set(keys[name])) for name in keys}


def test_keeps_what_keys_drop(varied):
    selector = selbuild.load(varied)
    assert {"aten::sin.out", "aten::cos.out", "aten::sym_size.int"} <= selector.operators.keys()
    (cat,) = selector.calls("aten::cat.out")
    assert str(cat) == "[Half(0,1)|Float(0,1)] int Float(0,1) Float(0,1) in mixed"
    assert {"int", "float"} <= {call.arguments[1] for call in selector.calls("aten::gt.Scalar_out")}


def test_bundle_equals_its_program(tmp_path):
    program = to_edge(export(torch.tanh, torch.ones(2))).to_executorch()
    suite = MethodTestSuite("forward", [MethodTestCase([torch.ones(2)], [torch.ones(2)])])
    bundle = serialize_from_bundled_program_to_flatbuffer(BundledProgram(program, [suite]))
    plain = selbuild.load(write(tmp_path / "m.pte", program.buffer))
    assert selbuild.load(write(tmp_path / "m.bpte", bundle)) == plain
    assert list(plain.operators) == ["aten::tanh.out"]


def test_wholly_delegated_program_is_a_valid_empty_selection(cli):
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    exported = export(torch.sigmoid, torch.ones(2))
    lowered = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()])
    write("m.pte", lowered.to_executorch().buffer)
    assert cli("merge", "m.pte", "--strict", "-o", "m.yaml").code == 0
    assert selbuild.load("m.yaml").operators == {}
    assert "XnnpackBackend" in cli("inspect", "m.yaml").out
    assert "XnnpackBackend" in cli("emit", "m.pte", "--target", "executorch", "-o", "gen").err


def test_no_truncation_gives_a_partial_list(varied):
    for whole in (RANKER.read_bytes(), varied.read_bytes()):
        content_end = len(whole.rstrip(b"\0"))
        for length in [*range(8, content_end, 41), *range(content_end - 16, content_end)]:
            with pytest.raises(SelbuildError, match="truncated"):
                read_contents(whole[:length], "m.pte")


def test_newer_files_are_refused():
    whole = RANKER.read_bytes()
    newer_version, newer_dtype = deserialize_pte_binary(whole), deserialize_pte_binary(whole)
    newer_version.program.version = 1
    values = newer_dtype.program.execution_plan[0].values
    for tensor in (value.val for value in values if isinstance(value.val, Tensor)):
        tensor.scalar_type = 99
    newer = [bytes(serialize_pte_binary(file)) for file in (newer_version, newer_dtype)]
    for data in (whole.replace(b"ET12", b"ET13", 1), *newer):
        with pytest.raises(SelbuildError, match="unsupported-version"):
            read_contents(data, "m.pte")


def test_weights_are_never_read(tmp_path):
    data = bytearray(RANKER.read_bytes())
    _, segment_base = struct.unpack_from("<QQ", data, 16)
    # Move the weights 4 GB further on, behind a hole that takes no disk space.
    struct.pack_into("<Q", data, 24, segment_base + 2**32)
    with (tmp_path / "large.pte").open("wb") as large:
        large.write(data[:segment_base])
        large.seek(segment_base + 2**32)
        large.write(data[segment_base:])
    program = (
        "import resource, sys, selbuild; before = resource.getrusage(0).ru_minflt; "
        "print(*selbuild.load(sys.argv[1]).operators, resource.getrusage(0).ru_minflt - before)"
    )
    *names, pages = run_ok(sys.executable, "-c", program, tmp_path / "large.pte").split()
    assert names == list(selbuild.load(RANKER).operators)
    # Touching the hole would fault at least once for each 64 KB.
    assert int(pages) < 2**32 // (16 * resource.getpagesize()) // 4


def test_field_numbers_are_the_schemas():
    root = package_dir("executorch")
    files = ["extension/flat_tensor/serialize/flat_tensor.fbs"]
    files += ["devtools/bundled_program/schema/bundled_program_schema.fbs", "schema/program.fbs"]
    schema = re.sub(r"//.*", "", "".join((root / name).read_text() for name in files))
    unions = {
        n: re.findall(r"\w+", body)
        for n, body in re.findall(r"union (\w+) \{(.*?)\}", schema, re.S)
    }
    tables = dict(re.findall(r"table (\w+) \{(.*?)\}", schema, re.S))
    assert ("NONE", *unions["InstructionArguments"]) == pte.INSTRUCTIONS
    assert ("NONE", *unions["KernelTypes"]) == pte.VALUES
    for table, fields in pte.SCHEMA.items():
        slots = []
        for name, kind in re.findall(r"(\w+)\s*:\s*([^;]+);", tables[table]):
            slots += [f"{name}_type", name] if kind in unions else [name]
        assert {name: slots.index(name) for name in fields} == field_numbers(fields)
