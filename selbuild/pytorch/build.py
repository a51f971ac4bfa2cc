"""What a PyTorch Mobile runtime holds."""

from typing import Literal

from pydantic import Field

from selbuild.model.build import WHOLE_KINDS, Build, Inventory, Kind
from selbuild.model.dtype import dtype_names
from selbuild.model.frozen import SortedSet
from selbuild.model.operator import namespace_of


class PyTorchBuild(Build):
    """A PyTorch Mobile runtime. Each list is the header's, and null where it keeps everything."""

    target: Literal["pytorch"]
    operators: SortedSet[str] | None = Field(description="TORCH_OPERATOR_WHITELIST.")
    custom_classes: SortedSet[str] | None = Field(description="TORCH_CUSTOM_CLASS_ALLOWLIST.")
    build_features: SortedSet[str] | None = Field(description="TORCH_BUILD_FEATURE_ALLOWLIST.")

    def has_operator(self, name: str, *, root: bool = True) -> bool:
        is_listed = self.operators is None or name in self.operators
        # torchgen registers ATen's operators; every other library goes by the header's list alone.
        if namespace_of(name) != "aten":
            return is_listed
        if root:
            return is_listed and self.selector.is_root_operator(name)
        return self.selector.is_operator_selected(name)

    def has_class(self, name: str) -> bool:
        # The runtime checks a class by its bare name.
        return self.custom_classes is None or name.split(".")[-1] in self.custom_classes

    def has_feature(self, name: str) -> bool:
        return self.build_features is None or name in self.build_features

    def inventory(self) -> Inventory:
        whole: dict[Kind, bool] = {
            "operator": self.selector.include_all_operators,
            "kernel": self.dtypes.keeps_everything,
            "class": self.custom_classes is None,
            "feature": self.build_features is None,
        }
        things: Inventory = {("unrestricted", WHOLE_KINDS[k]): () for k in whole if whole[k]}
        for name, entry in self.selector.operators.items():
            if self.has_operator(name, root=False):
                traits = {
                    "root": self.has_operator(name),
                    "training": entry.is_used_for_training,
                    "all overloads": entry.is_family,
                }
                things["operator", name] = tuple(trait for trait in traits if traits[trait])
        things |= {("kernel", tag): dtype_names(kept) for tag, kept in self.dtypes.labels.items()}
        things |= {("class", name): () for name in self.custom_classes or ()}
        return things | {("feature", name): () for name in self.build_features or ()}
