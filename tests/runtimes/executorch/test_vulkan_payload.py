"""The Vulkan payload reader, beside the wheel's schema and its own decoding of it."""

import re

import pytest
from executorch.backends.vulkan.serialization import vulkan_graph_schema as schema
from executorch.backends.vulkan.serialization.vulkan_graph_serialize import (
    extract_vk_flatbuffer,
    flatbuffer_to_vk_graph,
)
from support import FIXTURES, field_numbers, package_dir
from test_xnnpack_payload import field_names, members

from selbuild.executorch.backends.vulkan import payload
from selbuild.executorch.program import read_pte

PROGRAMS = sorted((FIXTURES / "vulkan").glob("*.pte"))
DTYPES = {"float16": "half", "float32": "float", "float64": "double"}


def nodes(data):
    return set(read_pte(data, "m.pte").nodes("VulkanBackend"))


def word(name):
    """An enumerator of the schema, as a node spells it."""
    name = re.sub("DEFAULT_.*", "any", name).replace("TEXTURE_", "texture")
    name = re.sub(r"TENSOR_(.).*", r"\1", name).removeprefix("PACKED_INT8_")
    return name if re.fullmatch("[WHC14]+", name) else DTYPES.get(name.lower(), name.lower())


def test_numbers_are_the_schemas():
    file = package_dir("executorch") / "backends/vulkan/serialization/schema.fbs"
    text = re.sub(r"//.*", "", file.read_text())
    for table, fields in payload.SCHEMA.items():
        assert {name: field_names(text, table).index(name) for name in fields} == field_numbers(
            fields
        )
    assert ("NONE", *members(text, "union", "GraphTypes")) == payload.VALUES
    enums = {"VkDataType": {**payload.DTYPES, 127: "unset"}, "VkStorageType": payload.STORAGES}
    for name, words in {**enums, "VkMemoryLayout": payload.LAYOUTS}.items():
        pairs = (member.split(" = ") for member in members(text, "enum", name))
        assert {int(code): word(member) for member, code in pairs} == words


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_operators_are_what_the_wheel_decodes(program):
    data, expected = program.read_bytes(), set()
    for header in re.finditer(b"VH00", data):
        graph = flatbuffer_to_vk_graph(extract_vk_flatbuffer(data[header.start() - 4 :]))
        for call in graph.chain:
            values = [graph.values[index].value for index in call.args]
            values += (
                graph.values[index].value
                for value in list(values)
                if isinstance(value, schema.ValueList)
                for index in value.items
            )
            operands = (
                f"const {word(v.datatype.name)}"
                if v.constant_id >= 0
                else "/".join(word(e.name) for e in (v.datatype, v.storage_type, v.memory_layout))
                for v in values
                if isinstance(v, schema.VkTensor)
            )
            expected.add((call.name, tuple(operands)))
    assert (
        {payload.Node.parse(n)[:2] for n in nodes(data) if payload.operator_of(n)}
        == expected
        != set()
    )


def test_copies_have_the_dtype_of_each_side_and_convolutions_their_kind():
    found = nodes((FIXTURES / "vulkan/classifier_fp16.pte").read_bytes())
    assert {"input(half/texture3d/C, float)", "output(half/texture3d/W, float)"} < found
    assert {payload.Node.parse(n).method for n in found} == {
        "",
        "depthwise",
        "pointwise",
        "sliding",
    }


@pytest.mark.parametrize("mark", [b"VH00", b"VK00"])
def test_a_later_format_is_one_node_that_no_rule_covers(mark):
    assert nodes(PROGRAMS[0].read_bytes().replace(mark, mark[:3] + b"1")) == {payload.UNREADABLE}
