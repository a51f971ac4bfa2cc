"""`diagnose` on single lines, in the wordings of each release and wrapper."""

import json

import pytest
from support import FIXTURES, operator, write

import selbuild

MODELS = FIXTURES / "models"
ADVICE = "Please check if the operator library is included in the build. Or post it in https://a.b/"
NO_KERNEL = "Could not run '{}' with arguments from the '{}' backend. It is only available for "
NO_KERNEL += "these backends: [{}]."


@pytest.fixture(scope="module")
def builds():
    traced = {"operators": {"aten::t": operator()}, "kernel_metadata": {"k": ["Int"]}}
    return {
        "executorch": selbuild.read_selection(MODELS / "feed_ranker.pte"),
        "full": selbuild.Selector(include_all_operators=True),
        "pytorch": selbuild.Selector.from_yaml_dict(traced),
    }


@pytest.fixture
def findings(builds, tmp_path):
    def diagnose(log, build="executorch", **options):
        path = write(tmp_path / "device.log", f"boot\n{log}\n")
        return selbuild.diagnose(path, builds[build], aten="none", **options).findings

    return diagnose


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("Execution of method forward failed with status 0x14", "0x14"),
        ("error code: 20", "0x14"),
        ("Error 0x14", "0x14"),
        ("status: 0x14", "0x14"),
        ("forward() returned 20", "0x14"),
        ("Failed to load: 32", "0x20"),
        ("Model Load failure: 18", "0x12"),
        ("E LlamaDemo: Load failed:20", "0x14"),
        ("ERROR CODE: 18", "0x12"),
        ("java.lang.Exception: Execution of method forward failed with status 0x20", "0x20"),
        ("RuntimeException: [Executorch Error 0x14] Operator missing: Execution failed", "0x14"),
        ("[ExecuTorch Error 0x23] Invalid program: Failed to load method: forward", "0x23"),
        ("Cannot get method names [Native Error: 0x22]", "0x22"),
        ("org.pytorch.executorch.ExecutorchInvalidArgumentException: Execution failed", "0x12"),
        ('Error Domain=org.pytorch.executorch.error Code=32 "(null)"', "0x20"),
        (
            "The operation couldn\u2019t be completed. (org.pytorch.executorch.error error 20.)",
            "0x14",
        ),
        ("Swift/ErrorType.swift:200: Fatal error: Operator missing", "0x14"),
        ("RuntimeError: Failed to load method forward, error: 0x:14", "0x14"),
        ("RuntimeError: loading method forward failed with error 0x20", "0x20"),
        ("method->execute() failed with error 0x1", "0x1"),
        ("I [executorch:runner.cpp:5] Program loading failed @ 0x70000000: 0x23", "0x23"),
        ("Failed to load method: error 20", "0x14"),
        ("load_method returned Error::NotFound", "0x20"),
        ('{"event": "inference_failed", "error_code": 33}', "0x21"),
        ("There are 2 instructions don't have corresponding operator registered", "0x14"),
    ],
)
def test_a_bare_code_is_named(findings, line, status):
    (found,) = findings(line)
    assert (found.severity, found.code, found.subject) == ("error", "error-code", status)
    assert found.locations[0].line == 2


@pytest.mark.parametrize(("text", "named"), [("0x14\n", ["0x14"]), ("32", ["0x20"]), ("0", [])])
def test_a_log_of_only_a_code(builds, tmp_path, text, named):
    report = selbuild.diagnose(write(tmp_path / "log", text), builds["executorch"], aten="none")
    assert [found.subject for found in report.findings] == named


@pytest.mark.parametrize(
    ("build", "line", "code", "words"),
    [
        (
            "executorch",
            "Missing operator: [zd] aten::tanh.out",
            "operator-missing",
            "aten::tanh.out",
        ),
        ("executorch", "Missing operator: [1] aten::bucketise.out", "no-kernel", "will not help"),
        (
            "executorch",
            "kernel 'quantized_decomposed::quantize_per_tensor.out' not found.",
            "operator-missing",
            "link the quantized library",
        ),
        (
            "full",
            "kernel 'executorch_prim::et_view.default' not found.",
            "not-linked",
            "-force_load",
        ),
        (
            "executorch",
            "Re-registering aten::sym_size.int, from",
            "duplicate-kernel",
            "runtime itself",
        ),
        ("executorch", "Kernel registration failed with error 18, see", "duplicate-kernel", "0x16"),
        ("executorch", "Kernel registration failed with error 21, see", "registry-full", "0x15"),
        ("executorch", "Backend XnnpackBackend is not registered.", "not-linked", "is not linked"),
        ("executorch", "Backend VulkanBackend is not available.", "backend-failed", "this device"),
        ("executorch", "Init failed for backend QnnBackend: 0x30", "backend-failed", "release"),
        (
            "executorch",
            "CALL_DELEGATE execute failed at instruction 0: 0x1",
            "backend-failed",
            "0x1",
        ),
        (
            "executorch",
            "[tensor_util.cpp:9] Check failed (in.dim() == 2): \n"
            "KernelCall failed at instruction 0:3 in operator aten::permute_copy.out: 0x12\n"
            "Execution of method forward failed with status 0x12",
            "kernel-failed",
            "(InvalidArgument); before that it logged 'Check failed (in.dim() == 2):'",
        ),
        (
            "executorch",
            "dtype '5' not selected for operator mul.out tid=4",
            "dtype-missing",
            "Half",
        ),
        (
            "executorch",
            "(dtype '7' not selected for operator mul.out).",
            "dtype-missing",
            "out needs",
        ),
        ("executorch", "dtype 'hd' not selected for operator mul.out", "dtype-missing", "mul.out"),
        (
            "executorch",
            "selbuild: XNNPACK function xnn_define_unary was dropped from this build",
            "stale-binary",
            "xnn_define_unary is kept",
        ),
        (
            "executorch",
            "The total number of kernels to be registered is larger than the limit 17. 15 kernels "
            "are already registered and we're trying to register another 2 kernels.",
            "registry-full",
            "MAX_KERNEL_NUM=18",
        ),
        ("pytorch", "Unknown builtin op: torchvision::nms.", "not-linked", "library of its own"),
        ("pytorch", "Unknown builtin op: mmcv::nms.", "operator-missing", "link the mmcv library"),
        (
            "pytorch",
            "Unknown builtin op: aten::mul.\nCould not find any\n\ndef mul(a : float, b : Tensor)",
            "not-linked",
            "own libraries whole",
        ),
        ("pytorch", "PyTorch is not linked with support for cpu devices", "not-linked", "whole"),
        ("pytorch", "PyTorch is not linked with support for cuda devices", "bad-model", "CUDA"),
        ("pytorch", NO_KERNEL.format("aten::empty", "CUDA", "CPU"), "bad-model", "CUDA tensors"),
        ("pytorch", NO_KERNEL.format("aten::mm", "Vulkan", "CPU"), "backend-failed", "USE_VULKAN"),
        ("pytorch", NO_KERNEL.format("aten::mm", "CPU", "AutogradCPU"), "operator-missing", "mm"),
        (
            "pytorch",
            NO_KERNEL.format("quantized::conv2d.new", "CPU", "QuantizedCPU, BackendSelect"),
            "no-fitting-kernel",
            "quantize",
        ),
        ("pytorch", "Couldn't find an operator for aten::mm(Tensor a)", "operator-missing", "mm"),
        ("pytorch", "dtype 'Half' not selected for kernel tag k tid=4", "dtype-missing", "k needs"),
        ("pytorch", "Didn't find engine for operation quantized::linear", "not-linked", "QNNPACK"),
        ("pytorch", "Lite Interpreter version number does not match.", "bad-model", "version"),
        (
            "pytorch",
            "Following ops cannot be found. Please che",
            "unknown-failure",
            "the model too",
        ),
        ("pytorch", "Backend XnnpackBackend is not registered.", "other-runtime", "ExecuTorch"),
    ],
)
def test_a_message_is_explained(findings, build, line, code, words):
    (found,) = findings(line, build)
    assert (found.severity, found.code) == ("error", code)
    assert words in f"{found.message} {found.fix}"


@pytest.mark.parametrize(
    "rest",
    [
        ":{aten::tanh, aten::add.Tensor, } ()",
        ". Check fburl.com/missing_ops for the fix.{aten::tanh, aten::add.Tensor, } ()",
        f". {ADVICE}aten::tanh, aten::add.Tensor ()",
        f": [aten::tanh, aten::add.Tensor]. {ADVICE} ()\nframe #0: c10::Error::Error()",
    ],
)
def test_missing_operators_in_the_wording_of_any_release(findings, rest):
    found = findings(f"Following ops cannot be found{rest}", "pytorch")
    assert [finding.subject for finding in found] == ["aten::tanh", "aten::add.Tensor"]


def test_selecting_does_not_help_where_no_given_library_has_it(findings, tmp_path):
    line = "Missing operator: [1] aten::tanh.out"
    stock = write(tmp_path / "stock.yaml", [{"op": "mul.out"}])
    own = write(tmp_path / "own.yaml", [{"func": "my::op.out(Tensor(a!) out) -> Tensor(a!)"}])
    assert [found.code for found in findings(line, kernels=[stock])] == ["no-kernel"]
    assert [found.code for found in findings(line, kernels=[own])] == ["operator-missing"]


@pytest.mark.parametrize(
    "line",
    [
        "E 00:00:00.000123 executorch:tensor_impl.cpp:108] Attempted to resize a static tensor",
        "06-01 10:00:00.1  812  840 E ExecuTorch: Input 0 has unexpected scalar type",
        "F/libc    (25506): Fatal signal 6 (SIGABRT), code -1 (SI_QUEUE) in tid 25731",
        "terminate called after throwing an instance of 'c10::Error'",
        "com.facebook.jni.CppException: Method 'forward' is not defined.",
        "flutter: Failed to load YOLO model",
        "***** USAGE FAULT *****",
        "Aborted (core dumped)",
    ],
)
def test_a_failure_in_unknown_words_is_still_a_failure(cli, line):
    log = write("x.log", f"W adbd: failed to flush a socket\n{line}\n")
    done = cli("diagnose", log, "--against", MODELS / "feed_ranker.pte", "--aten", "none")
    assert (done.code, "No failure" in done.out) == (1, False)
    assert "unknown-failure" in done.out
    assert "(line 2)" in " ".join(done.out.split())


@pytest.mark.parametrize(
    "line",
    [
        "I 00:00:00.1 executorch:executor_runner.cpp:9] Model executed successfully 20 time(s)",
        "I 00:00:00.1 executorch:cpuinfo_utils.cpp:9] Failed to open midr file",
        "Execution of method forward finished with status 0x0, 0 errors",
        "model ran; error code: 0",
        "I [executorch:runner.cpp:9] max_absolute_error: 0.000020",
        "battery status 20",
        "sensor status 0x12",
        "keycode 18 pressed",
    ],
)
def test_a_healthy_line_is_no_failure(findings, line):
    assert findings(line) == ()


@pytest.mark.parametrize(
    "line", ["W adbd: write failed: errno 32", "ioctl failed: error 22", "HTTP error code: 404"]
)
def test_another_programs_error_is_a_warning(cli, line):
    arguments = ("diagnose", write("x.log", line), "--against", MODELS / "feed_ranker.pte")
    done = cli(*arguments, "--format", "json")
    assert (done.code, [f["severity"] for f in json.loads(done.out)["findings"]]) == (
        0,
        ["warning"],
    )
    assert "Cannot tell" in cli(*arguments).out


def test_a_named_cause_stands_for_the_codes_that_follow(findings):
    log = (
        "Missing operator: [2] aten::tanh.out\n"
        "There are 1 instructions don't have corresponding operator registered\n"
        "Loading of method forward failed with status 0x14\n"
        "Fatal signal 6 (SIGABRT)\n"
        "Failed to load program, error: 0x:22"
    )
    assert [found.subject for found in findings(log)] == ["aten::tanh.out", "0x22"]
