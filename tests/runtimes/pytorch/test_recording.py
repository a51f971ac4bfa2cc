import sys
import threading

import pytest
import torch
from torch.jit.mobile import _export_operator_list, _load_for_lite_interpreter
from torch.utils._python_dispatch import TorchDispatchMode
from torchgen.selective_build.selector import SelectiveBuilder

from selbuild import SelbuildError
from selbuild.pytorch.recording import record

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


def recorded(function, *arguments):
    with record() as recording:
        function(*arguments)
    return recording.selector


def roots(selector):
    return {name for name in selector.operators if selector.is_root_operator(name)}


@pytest.fixture
def net():
    return torch.nn.Sequential(
        torch.nn.Linear(3, 4), torch.nn.GELU(), torch.nn.LayerNorm(4), torch.nn.Softmax(1)
    )


def test_roots_are_those_of_the_same_model_as_a_ptl(net, tmp_path):
    x, path = torch.ones(2, 3), str(tmp_path / "net.ptl")
    torch.jit.trace(net, x)._save_for_lite_interpreter(path)
    lite = _load_for_lite_interpreter(path)
    for selector in (recorded(net, x), recorded(lite, x)):
        assert roots(selector) == _export_operator_list(lite)
        assert {"aten::addmm", "aten::transpose.int"} < set(selector.operators) - roots(selector)
        assert not any(map(selector.is_operator_selected_for_training, selector.operators))
        assert not selector.is_operator_selected("aten::transpose.Dimname")
        assert selector.is_kernel_dtype_selected("add_stub", "Half")


def test_loading_a_ptl_runs_operators_that_its_bytecode_lacks(net, tmp_path):
    path = str(tmp_path / "net.ptl")
    torch.jit.script(net)._save_for_lite_interpreter(path)
    assert "aten::empty.memory_format" in recorded(_load_for_lite_interpreter, path).operators


def test_a_backward_pass_is_recorded_and_marks_training(net):
    seen = set()

    class Log(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seen.add(operator.name())
            return operator(*args, **(kwargs or {}))

    x = torch.ones(2, 3)
    selector = recorded(lambda: net(x).sum().backward())
    net.zero_grad()
    with Log():
        net(x).sum().backward()
    assert "aten::gelu_backward" in seen <= set(selector.operators)
    assert all(map(selector.is_operator_selected_for_training, selector.operators))
    assert roots(selector).isdisjoint({"aten::gelu_backward", "aten::sum.dim_IntList"})
    upstream = SelectiveBuilder.from_yaml_dict(selector.to_dict())
    assert set(upstream.operators) == set(selector.operators)


def test_an_overload_that_only_another_calls_is_seen():
    selector = recorded(torch.sum, torch.ones(2))
    assert roots(selector) == {"aten::sum"}
    assert "aten::sum.dim_IntList" in selector.operators


def test_an_operator_called_both_ways_is_a_root():
    x = torch.ones(2, 2)
    assert "aten::transpose.int" in roots(recorded(lambda: (x.t(), x.transpose(0, 1), x.t())))


def test_operators_outside_aten_are_roots_wherever_they_are_called():
    library = torch.library.Library("recorded", "FRAGMENT")
    library.define("inner(Tensor x) -> Tensor")
    library.define("outer.named(Tensor x) -> Tensor")
    library.impl("inner", torch.sin, "CPU")
    library.impl("outer.named", lambda x: torch.ops.recorded.inner(x), "CPU")
    selector = recorded(torch.ops.recorded.outer.named, torch.ones(1))
    assert roots(selector) == {"recorded::outer.named", "recorded::inner"}
    assert "aten::sin" in selector.operators


def test_labels_are_not_operators_and_hide_no_root():
    x = torch.ones(1)
    with record() as recording, torch.profiler.record_function("my::label"):
        x.cos()
    assert set(recording.selector.operators) == roots(recording.selector) == {"aten::cos"}


def test_other_threads_are_recorded():
    thread = threading.Thread(target=torch.ones(1).cos)
    assert roots(recorded(lambda: (thread.start(), thread.join()))) == {"aten::cos"}


def test_a_failed_block_gives_no_selector_and_stops_the_profiler():
    with pytest.raises(ZeroDivisionError), record() as recording:
        _ = 1 / 0
    with pytest.raises(SelbuildError, match="not complete"):
        _ = recording.selector
    assert roots(recorded(torch.cos, torch.ones(1))) == {"aten::cos"}


def test_recordings_do_not_nest():
    x = torch.ones(1)
    with record() as outer:
        with pytest.raises(SelbuildError, match="already running"):
            recorded(x.sin)
        x.cos()
    assert roots(outer.selector) == {"aten::cos"}


def test_without_torch_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(SelbuildError, match=r"selbuild\[torch\]"):
        recorded(print)
