#!/bin/sh
# Installs the programs that the tests run, where they are missing: compilers from Debian, and
# actionlint and the lowest supported Python from conda-forge, into the directory $1.
set -eu

missing=
for pair in g++:g++ clang++:clang cmake:cmake ninja:ninja-build size:binutils git:git make:make; do
  command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
if [ -n "$missing" ]; then
  command -v apt-get >/dev/null || { echo "Install these and run again:$missing" >&2; exit 1; }
  sudo=
  [ "$(id -u)" = 0 ] || sudo=sudo
  $sudo apt-get update -qq
  # shellcheck disable=SC2086
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing
fi

missing=
command -v actionlint >/dev/null || missing="$missing actionlint"
python3.10 --version >/dev/null 2>&1 || missing="$missing python=3.10"
if [ -n "$missing" ]; then
  for conda in micromamba mamba conda; do
    command -v "$conda" >/dev/null || continue
    # shellcheck disable=SC2086
    exec "$conda" create --yes --quiet --prefix "$1" --override-channels -c conda-forge $missing
  done
  echo "Install these, or micromamba to fetch them, and run again:$missing" >&2
  exit 1
fi
