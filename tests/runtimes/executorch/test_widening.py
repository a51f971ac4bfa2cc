"""A name in `kernel_metadata` widens what its writer meant, or gets a warning."""

import pytest
from support import FIXTURES, write

from selbuild.inputs.builds import read_build
from selbuild.model.dtype import DType


def emit(cli, tag):
    extra = write("extra.yaml", {"kernel_metadata": {tag: ["Double"]}})
    inputs = (FIXTURES / "models/feed_ranker.pte", extra, "--aten", "none")
    result = cli("emit", *inputs, "--target", "executorch", "-o", "gen")
    return read_build("gen", None).stored.dtypes.allows("addmm.out", DType.Double), result.err


@pytest.mark.parametrize(
    "tag", ["addmm.out", "aten::addmm.out", "aten::addmm", "addmm", "torch.ops.aten.addmm.default"]
)
def test_any_spelling_of_the_operator_widens_it(cli, tag):
    is_widened, messages = emit(cli, tag)
    assert (is_widened, "unknown-labels" in messages) == (True, False)


def test_a_slip_is_a_warning(cli):
    is_widened, messages = emit(cli, "admm.out")
    assert (is_widened, "warning[unknown-labels]" in messages) == (False, True)
