# The real editors and other programs that the tests drive. code-server needs a Node.js of its own, so they
# have their own environment.
name: onnx-lsp-editors
channels:
  - conda-forge
dependencies:
  - code-server=4.114
  - nvim=0.12
  - helix=25.07
  - tmux=3
  - graphviz=14
  - actionlint=1.7
  - time=1
