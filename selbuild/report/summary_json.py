"""The inspect report for programs. It is never cut short."""

from __future__ import annotations

from dataclasses import asdict

from selbuild.analyse.summary import Summary
from selbuild.report.formats import json_report


def summary_json(summary: Summary) -> str:
    return json_report(
        "inspect",
        {
            "include_all_operators": summary.all_operators,
            "operators": {
                operator.name: {
                    "root": operator.is_root_operator,
                    "training": operator.is_used_for_training,
                    "all_overloads": operator.is_family,
                    "models": operator.debug_info or (),
                }
                for operator in summary.operators
            },
            "models": {
                model.name: {
                    "operators": model.operators,
                    "own_operators": model.own_operators,
                    "own_kernel_dtypes": [[k, dtype.name] for k, dtype in model.own_kernel_dtypes],
                    "own_classes_and_features": model.own_classes_and_features,
                    "nodes": [use.node for use in model.nodes],
                    "own_nodes": [use.node for use in model.own_nodes],
                }
                for model in summary.models
            },
            "kernels": {
                kernel.name: {
                    "dtypes": [dtype.name for dtype in kernel.dtypes],
                    "implied_dtypes": [dtype.name for dtype in kernel.implied_dtypes],
                }
                for kernel in summary.kernels
            },
            "custom_classes": summary.custom_classes,
            "build_features": summary.build_features,
            "delegates": summary.delegates,
            "nodes": [asdict(use) for use in summary.nodes],
            "libraries": summary.libraries,
            "unrestricted": [
                {"what": entry.what, "why": entry.why, "inputs": entry.inputs}
                for entry in summary.unrestricted
            ],
        },
    )
