"""The selector: what a model, or a set of models, needs from a runtime."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import ConfigDict, Field, StrictBool, model_validator
from pydantic.json_schema import SkipJsonSchema

from selbuild.model import selector_format
from selbuild.model.call import DEFAULT_KEY, Call, KernelKey
from selbuild.model.dtype import DType
from selbuild.model.frozen import Frozen, Listed, Mapped, Own, as_list
from selbuild.model.memory import MethodMemory
from selbuild.model.operator import (
    DtypeName,
    ExactName,
    KeyText,
    Name,
    Notes,
    Operator,
    base_name,
    entries_of,
    to_dtype,
)

# Stands for the nodes of an input that names a backend and says no more of it.
UNLISTED_NODES = "unlisted nodes"


class Selector(Frozen):
    """A selection, with the attributes and queries of torchgen's `SelectiveBuilder`."""

    model_config = ConfigDict(json_schema_extra=selector_format.describe_old_flag)

    include_all_operators: StrictBool = Field(default=False, description="Switches selection off.")
    include_all_non_op_selectives: StrictBool = Field(
        default=False, description="PyTorch: keeps every dtype, custom class and build feature."
    )
    debug_info: Notes | None = Field(default=None, description="Notes of any kind.")
    operators: Mapped[selector_format.Operators] = Field(
        default_factory=dict, description="The selected operators, as namespace::name.overload."
    )
    kernel_metadata: Mapped[dict[str, Listed[list[DtypeName]]]] = Field(
        default_factory=dict,
        description="The dtypes to keep for each PyTorch kernel tag or ExecuTorch kernel label.",
    )
    et_kernel_metadata: Mapped[
        Annotated[dict[ExactName, Listed[list[KeyText]]], selector_format.BY_OPERATOR]
    ] = Field(default_factory=dict, description="The kernel keys of each ExecuTorch operator.")
    custom_classes: Listed[frozenset[Name]] = Field(
        default=frozenset(), description="PyTorch: the custom classes to register."
    )
    build_features: Listed[frozenset[Name]] = Field(
        default=frozenset(), description="PyTorch: the build features to keep."
    )

    # The fields from here on are selbuild's own, and a file holds them in `debug_info`.

    # The calls behind an operator's keys, where a program was read. A bare key among them
    # says that some other input gave the same key without its calls. Query with `calls`.
    et_calls: Own[dict[str, tuple[Call | KernelKey, ...]]] = Field(default_factory=dict)
    # ExecuTorch backends that run parts of the models.
    delegates: SkipJsonSchema[Listed[frozenset[str]]] = frozenset()
    # For a backend whose payloads are read: each node, with the models that a merge recorded for
    # it. Query with `nodes`.
    delegate_nodes: Own[dict[str, dict[str, tuple[str, ...]]]] = Field(default_factory=dict)
    # What else a program asks of the runtime, likewise. See `model/features.py`.
    file_features: Own[dict[str, tuple[str, ...]]] = Field(default_factory=dict)
    # The labels of `kernel_metadata` that a trace recorded, unlike those widened by hand.
    traced_labels: SkipJsonSchema[frozenset[str]] = frozenset()
    # What a merge knew of `may_hide_delegates`, where its operators would say otherwise.
    hides_delegates: Own[bool | None] = None
    # The RAM that each method of each program needs.
    memory: Own[tuple[MethodMemory, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_file_form(cls, data: Any) -> Any:
        return selector_format.prepared(data) if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _unpack_own_entries(self) -> Selector:
        if self.debug_info or self.delegate_nodes:
            self.__dict__.update(selector_format.unpacked(vars(self)))
        return self

    @staticmethod
    def get_nop_selector() -> Selector:
        """The selector that selects everything."""
        return Selector(include_all_operators=True)

    @staticmethod
    def from_yaml_dict(data: Mapping[str, object]) -> Selector:
        from selbuild.formats import document, selector

        return selector.read_selector(document.Document("<dict>", dict(data)))

    @staticmethod
    def from_yaml_str(config_contents: str) -> Selector:
        from selbuild.formats import document, selector

        return selector.read_selector(document.parse_document(config_contents, "<string>"))

    @staticmethod
    def from_yaml_path(config_path: str | os.PathLike[str]) -> Selector:
        from selbuild.formats import document, selector

        return selector.read_selector(document.read_document(config_path))

    @staticmethod
    def from_legacy_op_registration_allow_list(
        allow_list: Iterable[str], is_root_operator: bool, is_used_for_training: bool
    ) -> Selector:
        """The named operators with all their overloads, dtypes, classes and features."""
        flags = {"is_root_operator": is_root_operator, "is_used_for_training": is_used_for_training}
        entry: Any = {flag: bool(value) for flag, value in flags.items()}
        operators = dict.fromkeys(sorted(as_list(allow_list)), entry)
        return Selector(operators=operators, include_all_non_op_selectives=True)

    @property
    def _debug_info(self) -> tuple[str, ...] | None:
        return self.debug_info

    def entries_for(self, name: str) -> tuple[Operator, ...]:
        """The entries that select `name`: its own first, then its overload family's."""
        own = self.operators.get(name)
        family = self.operators.get(base_name(name))
        entries = (own,) if own else ()
        return (*entries, family) if family and family is not own and family.is_family else entries

    def is_operator_selected(self, name: str) -> bool:
        return self.include_all_operators or bool(self.entries_for(name))

    def is_operator_selected_for_training(self, name: str) -> bool:
        return self.include_all_operators or any(
            entry.is_used_for_training for entry in self.entries_for(name)
        )

    def is_root_operator(self, name: str) -> bool:
        # As in torchgen, an operator's own entry overrules its family's.
        return self.include_all_operators or any(
            entry.is_root_operator for entry in self.entries_for(name)[:1]
        )

    def is_native_function_selected(self, func: Any) -> bool:
        """`func` is torchgen's `NativeFunction`."""
        return self.is_operator_selected(f"{func.namespace}::{func.func.name}")

    def is_native_function_selected_for_training(self, func: Any) -> bool:
        return self.is_operator_selected_for_training(f"{func.namespace}::{func.func.name}")

    def is_kernel_dtype_selected(self, kernel_tag: str, dtype: DType | str) -> bool:
        return (
            self.include_all_operators
            or self.include_all_non_op_selectives
            or to_dtype(dtype).name in self.kernel_metadata.get(kernel_tag, ())
        )

    def et_get_selected_kernels(self, op_name: str, kernel_key: list[str]) -> list[str]:
        """Which of an operator's kernels, given by their keys, this selection needs."""
        if op_name not in self.et_kernel_metadata:
            return kernel_key if self.include_all_operators else []
        wanted = self.et_kernel_metadata[op_name]
        if DEFAULT_KEY in wanted:
            return sorted(set(kernel_key))
        # torchgen compares keys without their version.
        specialised = {k.partition("/")[2]: k for k in reversed(kernel_key) if k != DEFAULT_KEY}
        selected = {specialised.get(key.partition("/")[2], DEFAULT_KEY) for key in wanted}
        if not selected.issubset(kernel_key):
            raise LookupError(f"Missing kernel for the model: no kernel of {op_name} fits")
        return sorted(selected)

    def calls(self, name: str) -> tuple[Call | KernelKey, ...] | None:
        """All that is known of how ExecuTorch calls `name`; None if it is unrestricted."""
        keys = self.et_kernel_metadata.get(name)
        if not keys or DEFAULT_KEY in keys or self.include_all_operators:
            return None
        known = self.et_calls.get(name, ())
        if {call.key_text for call in known if isinstance(call, Call)}.issuperset(keys):
            return known
        explained = {call.key if isinstance(call, Call) else call for call in known}
        bare = {KernelKey.parse(key) for key in keys} - explained
        return (*known, *sorted(bare, key=str))

    def nodes(self, backend: str) -> Mapping[str, tuple[str, ...]]:
        """What runs inside `backend`. It is empty only if nothing is delegated to it."""
        if backend not in self.delegates:
            return {}
        return self.delegate_nodes.get(backend) or {UNLISTED_NODES: ()}

    @property
    def may_hide_delegates(self) -> bool:
        """Whether it stands for a model that was not read, so that its nodes are not known."""
        if self.hides_delegates is not None:
            return self.hides_delegates
        known = (self.calls(name) or [None] for name in self.operators)
        return not all(isinstance(call, Call) for calls in known for call in calls)

    def recorded_models(self, name: str) -> tuple[str, ...]:
        """The models that a merge recorded for an operator, a node or a feature."""
        if entry := self.operators.get(name):
            return entry.debug_info or ()
        tables = (*self.delegate_nodes.values(), self.file_features)
        return next((table[name] for table in tables if name in table), ())

    @property
    def is_empty(self) -> bool:
        sections = (self.operators, self.kernel_metadata, self.et_kernel_metadata)
        names = self.custom_classes | self.build_features
        return not (self.include_all_operators or names or any(sections))

    def to_dict(self) -> dict[str, object]:
        """The selector as torchgen writes it, and as both read it."""
        data: dict[str, object] = {
            "include_all_non_op_selectives": self.include_all_non_op_selectives,
            "include_all_operators": self.include_all_operators,
            "operators": {name: entry.to_dict() for name, entry in self.operators.items()},
            "kernel_metadata": {tag: sorted(names) for tag, names in self.kernel_metadata.items()},
            "et_kernel_metadata": {op: list(keys) for op, keys in self.et_kernel_metadata.items()},
            "custom_classes": sorted(self.custom_classes),
            "build_features": sorted(self.build_features),
        }
        extras = selector_format.own_entries(vars(self))
        if extras or self.debug_info is not None:
            data["debug_info"] = sorted(self.debug_info or ()) + extras
        return data


FILE_KEYS = frozenset(
    {*Selector.model_fields, selector_format.OLD_FLAG} - selector_format.OWN_FIELDS
)


def in_no_dtype(names: Iterable[str], **others: Any) -> Selector:
    """Asks for these ExecuTorch operators, each in a call with no tensors."""
    operators = entries_of(names)
    keys = {name: ["v1"] for name in operators}
    return Selector(operators=operators, et_kernel_metadata=keys, **others)
