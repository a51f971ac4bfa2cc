#!/bin/sh
# Installs, with apt, the programs that the tests run and that are missing.
# With arguments, it installs those packages instead.
set -eu

# PROGRAM:PACKAGE, one a line.
tools='
aarch64-linux-gnu-g++:g++-aarch64-linux-gnu
arm-none-eabi-g++:libstdc++-arm-none-eabi-newlib
chromium:chromium
clang++:clang
clang-format:clang-format
cmake:cmake
g++:g++
git:git
ld.lld:lld
llvm-nm:llvm
make:make
ninja:ninja-build
npm:npm
qemu-aarch64:qemu-user
size:binutils
xxd:xxd
'

missing="$*"
[ -n "$missing" ] || for pair in $tools; do
  command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -n "$missing" ] || exit 0

command -v apt-get >/dev/null || { echo "Install these and run again: $missing" >&2; exit 1; }
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq $missing
