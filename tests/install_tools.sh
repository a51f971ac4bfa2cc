#!/bin/sh
# Installs the programs that the tests run, where they are missing. actionlint goes into $1.
set -eu

missing=
for pair in g++:g++ clang++:clang cmake:cmake ninja:ninja-build size:binutils git:git; do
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

if ! command -v actionlint >/dev/null; then
  for conda in micromamba mamba conda; do
    if command -v "$conda" >/dev/null; then
      exec "$conda" create --yes --quiet --prefix "$1" --override-channels -c conda-forge actionlint
    fi
  done
  echo "Install actionlint, or micromamba to fetch it, and run again." >&2
  exit 1
fi
