"""A short, seeded round of the fuzzer."""

import fuzz
from support import write


def test_samples_are_valid(tmp_path):
    for name, sample, read in fuzz.targets():
        read(write(tmp_path / name, sample))


def test_damaged_files_end_in_a_result_or_a_diagnostic(tmp_path):
    assert list(fuzz.failures(range(1500), tmp_path)) == []
