"""PyTorch's scripts."""

from pathlib import Path

from selbuild.api.emit import generate
from selbuild.cli.compat.flags import (
    Flags,
    Written,
    add_merge_flags,
    exactly,
    inexact_operators,
    listed_words,
    read_models,
)
from selbuild.diagnostics import Diagnostic, Location, warning
from selbuild.formats.writer import under
from selbuild.inputs.selection import read_selection
from selbuild.model.build import SELECTOR_PATH
from selbuild.model.selection import Selection
from selbuild.model.selector import Selector
from selbuild.pytorch.plan import exact_build
from selbuild.pytorch.render import MOBILE_OPS_PATH, mobile_ops_header


def gen_oplist(flags: Flags) -> Written:
    """Merge selectors into selected_operators.yaml and selected_mobile_ops.h."""
    add_merge_flags(flags)
    given = flags.parse()
    models = given.model_file_list_path
    if models.startswith("@") and not listed_words(models):
        # A build rule with no model among its dependencies still has to succeed.
        empty = warning("selects-nothing", "this list names no file", Location(models[1:]))
        selection = Selection(Selector(), diagnostics=(empty,))
    else:
        selection = read_models(models, given.output_dir)
    if not given.allow_include_all_overloads and (problems := inexact_operators(selection)):
        return {}, problems
    generated = generate(selection, "pytorch")
    diagnostics = (*selection.diagnostics, *generated.diagnostics)
    # A rule that stands in for the script declares the script's outputs, and no others.
    files = {name: generated.files[name] for name in (SELECTOR_PATH, MOBILE_OPS_PATH)}
    return under(given.output_dir, files), diagnostics


def gen_selected_mobile_ops_header(flags: Flags) -> Written:
    """Write selected_mobile_ops.h for a list of operators, with every dtype."""
    flags.add_argument("-p", "--yaml-file-path", metavar="FILE", type=Path, required=True)
    flags.add_argument("-o", "--output-file-path", metavar="DIR", type=Path, required=True)
    given = flags.parse()
    selection = read_selection(given.yaml_file_path)
    keeps = {
        "include_all_operators": selection.selector.include_all_operators,
        "include_all_non_op_selectives": True,
    }
    diagnostics: list[Diagnostic] = list(selection.diagnostics)
    build = exact_build(exactly(selection.selector.operators).model_copy(update=keeps), diagnostics)
    files = {given.output_file_path / MOBILE_OPS_PATH: mobile_ops_header(build)}
    return files, diagnostics
