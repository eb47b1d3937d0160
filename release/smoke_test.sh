#!/usr/bin/env bash
# Installs the archive and the npm package in dist/ on this machine, and uses each. Usage: smoke_test.sh SYSTEM
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'cd / && rm -rf "$folder"' EXIT
cd "$folder"

use() {
  cp "$root/examples/pointcloud.onnx" "модель 1.onnx"
  "$@" check "модель 1.onnx"
  "$@" convert "модель 1.onnx" -o model.onnxtxt
  "$@" convert model.onnxtxt -o "модель 1.onnx"
  "$@" diff "модель 1.onnx" "$root/examples/pointcloud.onnx"
  "$@" run "модель 1.onnx" | grep "The model ran"
  "$@" rewrite "модель 1.onnx" -o small.onnx --simplify --verify
  local request='{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"capabilities":{}}}' reply
  reply=$({ printf 'Content-Length: %d\r\n\r\n%s' ${#request} "$request" && sleep 5; } | "$@" --stdio || true)
  [[ $reply == *hoverProvider* ]] || { echo "The language server answered: $reply" >&2 && exit 1; }
}

if [[ $1 == win32-* ]]; then unzip -q "$root"/dist/onnx-lsp-*-"$1".zip; else tar -xf "$root"/dist/onnx-lsp-*-"$1".tar.gz; fi
use "$(echo "$folder"/onnx-lsp-*)/bin/onnx-lsp"

echo '{}' >package.json
npm install --offline --no-audit --no-fund "$root"/dist/onnx-lsp-[0-9]*.tgz "$root"/dist/onnx-lsp-"$1"-*.tgz
use npx --no -- onnx-lsp
