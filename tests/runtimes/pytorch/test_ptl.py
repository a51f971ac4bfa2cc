import io
import pickle
import random
import re
import subprocess
import sys
import zipfile

import pytest
import torch
from support import FIXTURES, field_numbers, package_dir, write
from torch.jit.generate_bytecode import generate_upgraders_bytecode
from torch.jit.mobile import _backport_for_mobile, _export_operator_list, _load_for_lite_interpreter
from torchgen.operator_versions.gen_mobile_upgraders import EXCLUDED_OP_SET

import selbuild
from selbuild.formats import archive, pickles
from selbuild.formats.file_kinds import kind_by_signature
from selbuild.inputs.classify import classify
from selbuild.inputs.selection import read_model
from selbuild.pytorch.program import FUNCTION, SCHEMA, UPGRADERS

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")

VERSIONS = range(4, 10)
SAMPLES = ("classifier.ptl", "classifier_flatbuffer.ptl")


class Restored(torch.nn.Module):
    """Calls `cos` only while it is loaded."""

    def __init__(self):
        super().__init__()
        self.scale = torch.ones(2)

    def forward(self, x):
        return x * self.scale

    @torch.jit.export
    def __getstate__(self):
        return self.scale, self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[torch.Tensor, bool]):
        self.scale = state[0].cos()
        self.training = state[1]


class Varied(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.restored = Restored()
        self.linear = torch.ao.nn.quantized.dynamic.Linear(2, 2)
        self.table = {"a": [1.5, 2.5], "b": [2.0**40]}

    def forward(self, x):
        if x.dim() > 1:
            x = x.to(x.device, x.dtype)
        return self.linear(self.restored(x)) + self.table["a"][0]

    @torch.jit.export
    def other(self, x):
        return torch.linspace(0, 1, 3).tanh_() / x


class Divide(torch.nn.Module):
    def forward(self, x, y):
        return x / y


def save(module, path, **options):
    module._save_for_lite_interpreter(str(path), **options)
    return path


def torch_operators(path):
    return _export_operator_list(_load_for_lite_interpreter(str(path)))


def rewritten(path, compression=zipfile.ZIP_STORED, **records):
    """The bytes of the archive with other content for some records; None drops one."""
    result = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(result, "w", compression) as new:
        for name in old.namelist():
            key = name.rpartition("/")[2].removesuffix(".pkl")
            if (content := records.get(key, old.read(name))) is not None:
                new.writestr(name, content)
    return result.getvalue()


def read_ptl(data, path):
    return read_model(data, path).selector


def problem(data):
    with pytest.raises(selbuild.SelbuildError) as caught:
        read_ptl(data, "model")
    (diagnostic,) = caught.value.diagnostics
    return diagnostic


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """One model in each version of bytecode."""
    folder, module = tmp_path_factory.mktemp("ptl"), torch.jit.script(Varied())
    paths = {version: folder / f"v{version}.ptl" for version in VERSIONS}
    save(module, paths[8])
    save(module, paths[9], _use_flatbuffer=True)
    for version in range(4, 8):
        assert _backport_for_mobile(str(paths[8]), str(paths[version]), version)
    return paths


@pytest.mark.parametrize("version", VERSIONS)
def test_roots_are_those_that_torch_lists(models, version):
    selector = selbuild.load(models[version])
    assert set(selector.operators) == torch_operators(models[version])
    assert {"aten::cos", "aten::tanh_"} < set(selector.operators)
    flags = {
        (entry.is_root_operator, entry.is_used_for_training, entry.include_all_overloads)
        for entry in selector.operators.values()
    }
    assert flags == {(True, False, False)}
    assert selector.custom_classes == {"LinearPackedParamsBase"}
    assert selector.include_all_non_op_selectives


@pytest.mark.parametrize("name", SAMPLES)
def test_samples_load_in_torch_and_hold_no_path(name):
    path = FIXTURES / "pytorch" / name
    assert set(selbuild.load(path).operators) == torch_operators(path)
    contents = [path.read_bytes()]
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as entries:
            contents = [entries.read(entry) for entry in entries.namelist()]
    assert not any(re.search(rb"(/[\w.-]{3,}){2}", content) for content in contents)


@pytest.mark.parametrize("flatbuffer", [False, True])
def test_frozen_convolutions_hold_tensors_in_their_bytecode(tmp_path, flatbuffer):
    net = torch.nn.Sequential(torch.nn.Conv2d(8, 512, 9), torch.nn.Hardswish()).eval()
    path = save(torch.jit.freeze(torch.jit.script(net)), tmp_path / "a", _use_flatbuffer=flatbuffer)
    assert path.stat().st_size > 2**20  # So it is mapped, not read.
    assert set(selbuild.load(path).operators) == torch_operators(path)


@pytest.mark.parametrize("flatbuffer", [False, True])
def test_a_class_that_only_a_method_names_is_found(tmp_path, flatbuffer):
    class Takes(torch.nn.Module):
        def forward(self, x, packed: torch.classes.quantized.LinearPackedParamsBase):
            return torch.ops.quantized.linear_dynamic(x, packed)

    path = save(torch.jit.script(Takes()), tmp_path / "a.ptl", _use_flatbuffer=flatbuffer)
    assert selbuild.load(path).custom_classes == {"LinearPackedParamsBase"}


def test_field_numbers_are_those_of_the_wheels_header():
    include = package_dir("torch") / "include/torch/csrc/jit/serialization"
    header = (include / "mobile_bytecode_generated.h").read_text()
    for table, fields in SCHEMA.items():
        offsets = re.search(rf"struct {table} FLATBUFFERS_FINAL_CLASS.*?}};", header, re.S)[0]
        for field, number in field_numbers(fields).items():
            assert re.search(rf"VT_{field.upper()} = {4 + 2 * number}\b", offsets), (table, field)
    assert f"  Function = {FUNCTION}," in header


def test_upgraders_are_those_of_torch():
    code = {name: body for entry in generate_upgraders_bytecode() for name, body in entry.items()}
    expected = {}
    for name, (upgrader,) in torch._C._get_operator_version_map().items():
        operators = code[upgrader.upgrader_name]["operators"]
        calls = {".".join(filter(None, operator[:2])) for operator in operators} - {name}
        if calls and name not in EXCLUDED_OP_SET:
            expected[name] = (upgrader.bumped_at_version - 1, calls)
    assert {name: (last, set(calls)) for name, (last, calls) in UPGRADERS.items()} == expected


@pytest.mark.parametrize(("version", "upgraded"), [(3, True), (4, False)])
def test_an_old_model_gets_what_its_upgrader_calls(tmp_path, version, upgraded):
    current = save(torch.jit.script(Divide()), tmp_path / "new.ptl")
    path = write(tmp_path / "old.ptl", rewritten(current, version=b"%d\n" % version))
    result = _load_for_lite_interpreter(str(path))(torch.tensor(7), torch.tensor(2))
    assert result.item() == (3 if upgraded else 3.5)
    added = set(selbuild.load(path).operators) - torch_operators(path)
    assert added == ({"aten::div.Tensor_mode", "aten::is_floating_point"} if upgraded else set())


def test_weights_are_not_read(models):
    data = bytearray(rewritten(models[8], **{"0": b"weights, to be spoilt"}))
    data[data.index(b"spoilt")] ^= 1
    assert zipfile.ZipFile(io.BytesIO(data)).testzip().endswith("data/0")
    assert read_ptl(bytes(data), "model") == read_ptl(models[8].read_bytes(), "model")


def test_a_recompressed_model_reads_the_same(models):
    data = rewritten(models[8], zipfile.ZIP_DEFLATED)
    assert read_ptl(data, "model") == read_ptl(models[8].read_bytes(), "model")


def test_strings_may_hold_any_bytes_and_name_no_class(models):
    blob = b"\xff\xfec__torch__.torch.classes.fake\nNotAClass\n"
    state = b"\x80\x02X" + len(blob).to_bytes(4, "little") + blob
    state += b"c__torch__.torch.classes.__backends__\ncoreml\n\x86."
    assert read_ptl(rewritten(models[8], data=state), "model").custom_classes == {"coreml"}


def test_nothing_in_a_pickle_is_called(models, tmp_path):
    class Call:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    payload = pickle.dumps(Call(), 2)
    assert read_ptl(rewritten(models[8], data=payload), "model").operators
    assert problem(rewritten(models[8], bytecode=payload)).code == "damaged-model"
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("bytecode", "code", "words"),
    [
        ((10,), "unsupported-version", "version 10"),
        ((("forward", ()),), "unsupported-version", "version 3"),
        ((8, ("f", (("operators", (("a b", ""),)), ("types", ())))), "damaged-model", "'a b'"),
        ((8, ("f", (("types", ()),))), "damaged-model", "table of functions"),
        ((8, 1), "damaged-model", "table of functions"),
    ],
)
def test_bad_bytecode_is_explained(models, bytecode, code, words):
    found = problem(rewritten(models[8], bytecode=pickle.dumps(bytecode, 2)))
    assert found.code == code
    assert words in found.message


@pytest.mark.parametrize("version", [8, 9])
def test_a_truncated_model_is_refused(models, version):
    data = models[version].read_bytes()
    assert {problem(data[: len(data) * n // 8]).code for n in range(1, 8)} == {"damaged-model"}


def test_limits(models, monkeypatch):
    bomb = rewritten(models[8], zipfile.ZIP_DEFLATED, data=bytes(archive.ENTRY_BYTES + 1))
    assert "bytes in a zip entry" in problem(bomb).message
    assert "compressed by a method" in problem(rewritten(models[8], zipfile.ZIP_BZIP2)).message
    function = ("f", (("operators", ()), ("types", ("int",) * 2000)))
    shared = rewritten(models[8], bytecode=pickle.dumps((8, *[function] * 2000), 2))
    assert "values in bytecode" in problem(shared).message
    monkeypatch.setattr(pickles, "STEPS", 100)
    assert "steps through pickles" in problem(models[8].read_bytes()).message
    monkeypatch.setattr(archive, "DIRECTORY_BYTES", 100)
    assert "zip directory" in problem(models[8].read_bytes()).message


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        data[chance.randrange(len(data))] = chance.choice([0, 255, chance.randrange(256)])
    return bytes(data)


def test_mutated_models_give_a_result_or_a_diagnostic(models):
    chance, outcomes = random.Random(0), set()
    bytecode = zipfile.ZipFile(models[8]).read("v8/bytecode.pkl")
    for _ in range(150):
        for data in (
            mutated(models[8].read_bytes(), chance),
            mutated(models[9].read_bytes(), chance),
            rewritten(models[8], bytecode=mutated(bytecode, chance)),
        ):
            try:
                outcomes.add(type(read_ptl(data, "model")))
            except selbuild.SelbuildError as refusal:
                outcomes.add(type(refusal))
    assert outcomes == {selbuild.Selector, selbuild.SelbuildError}


def save_zip(path):
    with zipfile.ZipFile(path, "w") as result:
        result.writestr("models/a.ptl", "")


def save_package(path):
    with torch.package.PackageExporter(str(path)) as package:
        package.save_pickle("model", "data.pkl", [1])


# ir_version 9, a producer, a graph with only a name, and an operator set.
ONNX = b"\x08\x09\x12\x07pytorch\x3a\x06\x12\x04main\x42\x02\x10\x14"
TENSORS = b'{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}'
OTHER_FILES = {
    "TorchScript archive": lambda path: torch.jit.script(Divide()).save(str(path)),
    "checkpoint": lambda path: torch.save({"w": torch.ones(1)}, path),
    "from torch.save": lambda path: torch.save([], path, _use_new_zipfile_serialization=False),
    ".pt2 archive": lambda path: torch.export.save(
        torch.export.export(Divide(), (torch.ones(1), torch.ones(1))), path
    ),
    "torch.package": save_package,
    "Python pickle": lambda path: write(path, pickle.dumps({})),
    "ONNX": lambda path: write(path, ONNX),
    "safetensors": lambda path: write(path, len(TENSORS).to_bytes(8, "little") + TENSORS + b"0000"),
    "zip archive, but not a model": save_zip,
}


@pytest.mark.parametrize("kind", OTHER_FILES)
def test_other_files_are_named(cli, tmp_path, kind):
    path = tmp_path / "model.pt2"
    OTHER_FILES[kind](path)
    result = cli("merge", path)
    assert result.code == 2
    assert re.search(rf"error\[not-a-model\]: this is .*{kind}.*\n  help: .*\.pt[le]", result.err)
    assert classify(path).role != "model"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-32-le", "cp1252"])
@pytest.mark.parametrize(
    "text", ["", "PK::op", "#   PTMF", "#       {", "{ {}", "\b\n: progress", "€ 1"]
)
def test_text_is_never_taken_for_a_model(text, encoding):
    assert not kind_by_signature(f"{text}\n{'aten::add' * 20}".encode(encoding))


def test_a_directory_gives_its_models_under_any_name(cli, tmp_path, models):
    write(tmp_path / "assets/net.pt", models[8].read_bytes())
    torch.save({}, tmp_path / "assets/weights.pt")
    result = cli("merge", "assets", "--format", "list")
    assert result.code == 0
    assert "aten::tanh_" in result.out
    assert "skipped weights.pt" in result.err


def test_reading_imports_no_torch():
    script = "import sys, selbuild; selbuild.load(sys.argv[1]); sys.exit('torch' in sys.modules)"
    command = [sys.executable, "-c", script, FIXTURES / "pytorch"]
    assert subprocess.run(command).returncode == 0
