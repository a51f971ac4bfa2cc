"""Models as firmware keeps them: in C source."""

import struct

import pytest
from support import FIXTURES, run_ok, write

import selbuild
from selbuild.formats.c_array import find_arrays

MODEL = FIXTURES / "models/keyword_spotter.pte"
DATA = MODEL.read_bytes()
OTHER = (FIXTURES / "models/feed_ranker.pte").read_bytes()


def rows(data=DATA, form="0x{:02x}", joint=", ", end=",\n"):
    items = [form(byte) if callable(form) else form.format(byte) for byte in data]
    return end.join(joint.join(items[n : n + 12]) for n in range(0, len(items), 12))


def array(body, name="model"):
    return f"const unsigned char {name}[] = {{\n{body}\n}};\n"


WORDS = struct.unpack(f"<{-(-len(DATA) // 4)}I", DATA + bytes(-len(DATA) % 4))
FORMS = {
    "attribute first": '__attribute__((section("model_sec"), aligned(16))) ' + array(rows() + ", "),
    "attribute last": f"const uint8_t m[] __attribute__((aligned(8))) = {{{rows()}}};\nint n = 1;",
    "header": f"// Don't edit {{\n#pragma once\n#define N 4\nalignas(16) {array(rows())}",
    "comments": "/* int a[] = {1, 2}; */\n" + array(rows(end=", /* 0x00, } */ // it's 1,\n")),
    "numbers alone": rows() + ",\n",
    "capitals": array(rows(form="0X{:02X}U")),
    "short hex": array(rows(form="{:#x}", joint=",")),
    "decimal": array(rows(form="{:3}")),
    "octal": array(rows(form="0{:o}")),
    "signed": array(rows(form=lambda byte: str(byte - 256 * (byte > 127)))),
    "casts": array(rows(form="(unsigned char)0x{:02x}")),
    "characters": array(rows(form="'\\x{:02x}'")),
    "words": array(rows(WORDS, "0x{:08x}u")).replace("char", "int"),
    "std::array": f"constexpr std::array<std::uint8_t, {len(DATA)}> kModel{{{{{rows()}}}}};",
    "string": 'const char m[] =\n"' + rows(form="\\x{:02x}", joint="", end='"\n"') + '";',
    "octal string": 'const char m[] = "' + rows(form="\\{:03o}", joint="", end='" "') + '";',
    "macro": "#define MODEL { \\\n" + rows(end=", \\\n") + " }\n",
    "beside other arrays": array(rows(bytes(range(99))), "image") + array(rows()),
    "from PowerShell": array(rows()).replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("source", FORMS.values(), ids=FORMS)
def test_every_form_is_the_model_itself(tmp_path, source):
    path = write(tmp_path / "firmware/keyword_spotter.h", source)
    assert selbuild.load(path) == selbuild.load(path.parent) == selbuild.load(MODEL)


@pytest.mark.parametrize(
    "name",
    ["models/smart_reply.pte", "pytorch/classifier.ptl", "pytorch/classifier_flatbuffer.ptl"],
)
@pytest.mark.parametrize("suffix", [".cc", ".inc", ".txt"])
def test_xxd(tmp_path, name, suffix):
    model = FIXTURES / name
    write(tmp_path / (model.name + suffix), run_ok("xxd", "-i", model))
    assert selbuild.load(tmp_path) == selbuild.load(model)


def test_each_model_of_a_file_is_an_input(tmp_path):
    source = f"#if BIG\n{array(rows(), 'big')}#else\n{array(rows(OTHER), 'small')}#endif\n"
    big, small = selbuild.read_selection(write(tmp_path / "all.c", source)).sources
    assert (big.name, small.name) == ("all/big", "all/small")
    assert set(small.selector.operators) != set(big.selector.operators)


@pytest.mark.parametrize("form", ["0x{:02x}", "{}"])
def test_a_large_array_is_read_in_blocks(tmp_path, form):
    data = DATA + bytes(range(256)) * 1500
    source = f"/*{array(rows(OTHER + data))}*/{array(rows(data, form))}".encode()
    (found,) = find_arrays(source, "m.h")
    assert (found.read(), len(found.code) < len(source) / 3) == (data, True)


def test_a_commented_out_model_is_not_one(tmp_path):
    path = write(tmp_path / "keyword_spotter.h", f"/*{array(rows(OTHER))}*/{array(rows())}")
    assert selbuild.load(path) == selbuild.load(MODEL)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (array(rows(DATA[:600])), "m.h: error[damaged-model]"),
        (array(rows(DATA[:24]) + ",\n  REST"), "m.h:4:3: error[syntax]"),
        (f"<<<<<<< a\n{array(rows())}=======\n>>>>>>> b\n", "m.h:1:1: error[merge-conflict]"),
        (array(""), "m.h: error[not-a-model]"),
        (array(rows(bytes(range(99)))), "m.h: error[not-a-model]"),
    ],
    ids=["cut short", "macro", "conflict", "placeholder", "other data"],
)
def test_one_error_for_a_bad_array(cli, source, expected):
    result = cli("merge", write("m.h", source))
    assert (result.code, result.err.count("error[")) == (2, 1)
    assert result.err.startswith(expected)


def test_an_included_model_must_be_among_the_inputs(cli):
    write("app/main.c", array('#include "kws.pte.inc"'))
    write("app/ranker.pte", OTHER)
    assert "error[not-a-model]: this is source that embeds kws.pte.inc" in cli("merge", "app").err
    write("app/kws.pte.inc", rows())
    result = cli("merge", "app", "--strict")
    assert (result.code, "- kws\n" in result.out) == (0, True)
