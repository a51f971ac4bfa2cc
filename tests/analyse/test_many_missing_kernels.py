"""`check --kernels` stays linear when a large model meets the wrong library."""

import json

from support import write


def test_all_are_reported_and_few_are_searched_for(cli):
    """Each search for near names goes through the whole library."""
    kernel = {"arg_meta": None, "kernel_name": "kernel"}
    library = [{"op": f"my::kernel_{n}.out", "kernels": [dict(kernel)]} for n in range(300)]
    names = " ".join(f"my::kernal_{n}.out" for n in range(300))
    arguments = (write("m.txt", names), "--kernels", write("library.yaml", library))
    findings = json.loads(cli("check", *arguments, "--aten", "none", "--format", "json").out)
    missing = [f["message"] for f in findings["findings"] if f["code"] == "no-kernel"]
    assert len(missing) == 300
    assert 0 < sum("near names" in message for message in missing) <= 20
