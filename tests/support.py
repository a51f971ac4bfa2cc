"""Paths and helpers that several test modules share."""

import importlib.util
import subprocess
from pathlib import Path

import yaml

from selbuild.cli.main import cli as program

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"
COMPILERS = ("g++", "clang++")


def package_dir(name):
    """Where a reference package is installed, found without importing it."""
    spec = importlib.util.find_spec(name)
    assert spec, f"{name} is not installed; run 'make test'"
    return Path(next(iter(spec.submodule_search_locations)))


def run_ok(*command, **options):
    """Runs a program that must succeed, and returns its stdout."""
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, f"{command}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout


def write(path, content):
    """Writes text, bytes, or anything else as YAML, and returns the path."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = yaml.safe_dump(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def operator(root=True, training=False, all_overloads=False):
    """One entry of a selector's `operators`."""
    return {
        "is_root_operator": root,
        "is_used_for_training": training,
        "include_all_overloads": all_overloads,
    }


def field_numbers(fields):
    """Of one table of a flatbuffer's schema."""
    return {name: number for name, (number, _, _) in fields.items()}


COMMANDS = program.list_commands(None)
