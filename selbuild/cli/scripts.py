"""The runtimes' own scripts. argparse reads their flags, as there, since rules abbreviate them."""

import argparse
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import click

from selbuild.api.emit import generate
from selbuild.cli.options import repeated
from selbuild.collect import grouped
from selbuild.diagnostics import (
    Diagnostic,
    Location,
    all_problems,
    error,
    failure,
    listed,
    quoted,
    warning,
)
from selbuild.executorch.dtypes.header import OP_VARIANTS_PATH, op_variants_header
from selbuild.executorch.dtypes.plan import resolve_dtypes
from selbuild.executorch.kernels import registry
from selbuild.executorch.kernels.library import read_kernel_library
from selbuild.executorch.plan import registered_selector
from selbuild.formats.document import Document, parse_document, raise_any
from selbuild.formats.selector import read_plain_list, read_selector
from selbuild.formats.selector_file import dumps
from selbuild.formats.text import Mentions, read_text
from selbuild.formats.writer import under
from selbuild.inputs.overwrite import protect_inputs
from selbuild.inputs.selection import load, read_selection
from selbuild.model.build import SELECTOR_PATH
from selbuild.model.operator import Operator
from selbuild.model.selection import Selection
from selbuild.model.selector import Selector
from selbuild.model.union import merge
from selbuild.pytorch.plan import exact_build
from selbuild.pytorch.render import MOBILE_OPS_PATH, mobile_ops_header

_BARE_WORD = re.compile(r"(?<![^\s,])\w+(?![^\s,])")


def hyphenated(word: str) -> str:
    """`--output-dir=a_b` for `--output_dir=a_b`."""
    flag, equals, value = word.partition("=")
    return flag.replace("_", "-") + equals + value if word.startswith("--") else word


class Flags(argparse.ArgumentParser):
    def __init__(self, script: str, description: str | None, words: list[str]) -> None:
        epilog = "Every flag may be spelled with underscores too."
        super().__init__(f"selbuild compat {script}", description=description, epilog=epilog)
        self._words = words
        self.diagnostics: list[Diagnostic] = []
        self._values: dict[str, object] = {}
        values = self._values

        class Once(argparse.Action):
            def __call__(self, _: object, given: object, value: object, __: object = None) -> None:
                if values.setdefault(flag := self.option_strings[-1], value) != value:
                    raise repeated(flag)
                setattr(given, self.dest, value)

        self.register("action", None, Once)

    def parse(self) -> argparse.Namespace:
        return self.parse_args(self._words)

    @property
    def inputs(self) -> list[str]:
        """The values that may name files to read."""
        read = (value for flag, value in self._values.items() if not flag.startswith("--output"))
        return [str(value).removeprefix("@") for value in read]

    def error(self, message: str) -> NoReturn:
        raise failure("usage", message, help=f"run '{self.prog} --help'")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        raise click.exceptions.Exit(status)


# The files to write, and what to report. An error among the latter is a finding.
Written = tuple[Mapping[Path, str], Sequence[Diagnostic]]


def add_merge_flags(flags: Flags) -> None:
    flags.add_argument("--output-dir", metavar="DIR", type=Path, required=True)
    flags.add_argument(
        "--model-file-list-path",
        metavar="FILE|@LIST",
        required=True,
        help=f"a selector, or a list of selectors and of directories that hold a {SELECTOR_PATH}",
    )
    flags.add_argument(
        "--allow-include-all-overloads",
        action="store_true",
        help="without it, an operator with include_all_overloads fails the run",
    )


def listed_words(argument: str) -> list[str]:
    """The words in the file that `@file` names."""
    return read_text(Path(argument.removeprefix("@"))).split()


def read_models(argument: str, output_dir: Path) -> Selection:
    words = listed_words(argument) if argument.startswith("@") else [argument]
    paths = list(map(selector_path, words))
    protect_inputs([output_dir / SELECTOR_PATH], paths)
    return read_selection(paths)


def selector_path(word: str) -> Path:
    """The scripts take a directory to mean the selector in it."""
    is_directory = word.endswith("/") or os.path.isdir(word)
    return Path(word, SELECTOR_PATH) if is_directory else Path(word)


def inexact_operators(selection: Selection) -> list[Diagnostic]:
    """An error for each input that needs --allow-include-all-overloads."""
    problems = []
    for source in selection.sources:
        entries = source.selector.operators.values()
        if names := sorted(entry.name for entry in entries if entry.include_all_overloads):
            message = f"include_all_overloads is set for {listed(names)}"
            hint = "set it to false, or pass --allow-include-all-overloads"
            problems.append(
                error("all-overloads", message, Mentions().locate(source, names[0]), hint)
            )
    return problems


def exactly(names: Iterable[str]) -> Selector:
    """Selects these names and no other overload, as roots that are trained. So do the scripts."""
    operators = {name: Operator(name=name, include_all_overloads=False) for name in sorted(names)}
    return Selector(operators=operators)


def gen_oplist(flags: Flags) -> Written:
    """Write selected_operators.yaml from a program, a kernel library and names."""
    flags.add_argument("--output-path", metavar="FILE|DIR", required=True)
    flags.add_argument("--model-file-path", metavar="FILE", help="a .pte program")
    flags.add_argument("--ops-schema-yaml-path", metavar="FILE", help="a kernel library")
    flags.add_argument("--root-ops", metavar="NAMES", help="split by commas or spaces")
    flags.add_argument("--ops-dict", metavar="JSON", help="names to lists of dtypes or kernel keys")
    flags.add_argument("--include-all-operators", action="store_true")
    given = flags.parse()
    parts = _read_all(
        (given.model_file_path, _load),
        (given.ops_schema_yaml_path, _library_selector),
        (given.root_ops, lambda text: exactly(_names(text, "--root-ops", flags))),
        (given.ops_dict, _keyed_selector),
    )
    selector = merge([Selector(include_all_operators=given.include_all_operators), *parts])
    selector = registered_selector(merge([selector, _with_script_flags(selector)]))
    return {selector_path(given.output_path): dumps(selector)}, ()


def gen_all_oplist(flags: Flags) -> Written:
    """Merge selectors into selected_operators.yaml."""
    add_merge_flags(flags)
    flags.add_argument(
        "--check-ops-not-overlapping",
        action="store_true",
        help="fail if two selectors have the same operator",
    )
    flags.add_argument(
        "--DEBUG-ONLY-check-prim-ops",
        dest="prim_targets",
        metavar="@LIST",
        help="fail if the list names more than one target",
    )
    given = flags.parse()
    selection = read_models(given.model_file_list_path, given.output_dir)
    diagnostics = list(selection.diagnostics)
    if not given.allow_include_all_overloads:
        diagnostics += inexact_operators(selection)
    if given.check_ops_not_overlapping:
        diagnostics += _overlaps(selection)
    if given.prim_targets not in (None, "", "@"):
        diagnostics += _rival_prim_targets(given.prim_targets)
    return {given.output_dir / SELECTOR_PATH: dumps(selection.selector)}, diagnostics


def gen_selected_op_variants(flags: Flags) -> Written:
    """Write selected_op_variants.h from a selector."""
    flags.add_argument("--yaml-file-path", metavar="FILE", type=Path, required=True)
    flags.add_argument("--output-dir", metavar="DIR", type=Path, required=True)
    given = flags.parse()
    selection = read_selection(given.yaml_file_path)
    plan = resolve_dtypes(registered_selector(selection.selector))
    files = {given.output_dir / OP_VARIANTS_PATH: op_variants_header(plan.table, plan.needs)}
    return files, (*selection.diagnostics, *plan.notes)


def gen_selected_prim_ops(flags: Flags) -> Written:
    """Write selected_prim_ops.h from names, a selector, or both."""
    flags.add_argument("--prim-op-names", metavar="NAMES", help="split by commas")
    flags.add_argument("--op-selection-yaml-path", metavar="FILE")
    flags.add_argument("--output-dir", metavar="DIR", type=Path, required=True)
    given = flags.parse()
    path = given.op_selection_yaml_path
    if given.prim_op_names is None and not path:
        flags.error("one of --prim-op-names and --op-selection-yaml-path is required")
    names = _names(given.prim_op_names or "", "--prim-op-names", flags)
    prims = registry.named_prims(_load(path) if path else Selector())
    header = registry.prim_ops_header(None if prims is None else {*prims, *names})
    return {given.output_dir / registry.PRIM_OPS_PATH: header}, ()


def gen_max_kernel_num(flags: Flags) -> Written:
    """Write the header that sizes the kernel registry."""
    flags.add_argument("--oplist-yaml", metavar="FILE", action="append", required=True)
    flags.add_argument("--prim-ops-source", metavar="FILE", type=Path, required=True)
    flags.add_argument("--output-path", metavar="FILE", type=Path, required=True)
    given = flags.parse()
    selectors = _read_all(*((path, _load) for path in given.oplist_yaml))
    slots = registry.registry_size_from_keys(selectors, given.prim_ops_source)
    count = registry.slots_or_default(slots, flags.diagnostics)
    return {given.output_path: registry.max_kernel_num_header(count)}, ()


def _read_all(*jobs: tuple[str | None, Callable[[str], Selector]]) -> list[Selector]:
    """Reads each value that was given, and raises the problems of all of them together."""
    selectors: list[Selector] = []
    with all_problems() as step:
        for value, read in jobs:
            with step():
                selectors += [read(value)] if value else []
    return selectors


def _load(path: str) -> Selector:
    return load(Path(path))  # To the scripts, `-` and `@name` are ordinary file names.


def _names(text: str, flag: str, flags: Flags) -> Iterable[str]:
    """The scripts go on after a bare word, and ExecuTorch's own examples pass one."""
    for word in _BARE_WORD.findall(text):
        message = f"{quoted(word)} is not an operator name, so it selects nothing"
        hint = "write 'namespace::name.overload'"
        flags.diagnostics.append(warning("bad-name", message, Location(flag), hint))
    return read_plain_list(_BARE_WORD.sub(lambda word: " " * len(word[0]), text), flag).operators


def _library_selector(path: str) -> Selector:
    library = read_kernel_library(Path(path))
    return exactly({*(k.operator for k in library.kernels), *(s.name for s in library.schemas)})


def _keyed_selector(text: str) -> Selector:
    document = parse_document(text, "--ops-dict")
    keys = {"et_kernel_metadata": document.data}
    raise_any(document.problems, document.path)
    return _with_script_flags(read_selector(Document("--ops-dict", keys)))


def _with_script_flags(selector: Selector) -> Selector:
    """The script marks every operator as a root that is used for training."""
    operators = exactly({*selector.operators, *selector.et_kernel_metadata}).operators
    return selector.model_copy(update={"operators": operators})


def _overlaps(selection: Selection) -> Iterator[Diagnostic]:
    users = grouped((name, s) for s in selection.sources for name in s.selector.operators)
    for name, (first, *others) in sorted(users.items()):
        for source in others:
            message = f"{name} is also selected by {first.path}"
            hint = "generate one library from both selectors, or the runtime registers it twice"
            yield error("duplicate-kernel", message, Mentions().locate(source, name), hint)


def _rival_prim_targets(argument: str) -> Iterator[Diagnostic]:
    targets = listed_words(argument)
    if len(targets) > 1:
        message = f"each of these targets registers the prim operators: {listed(targets)}"
        place = Location(argument.removeprefix("@"))
        yield error("duplicate-kernel", message, place, "depend on only one of them")


def gen_pytorch_oplist(flags: Flags) -> Written:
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
