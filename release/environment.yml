# The tools that build the packages for every system, and the emulator that tests those for Arm.
name: onnx-lsp-release
channels:
  - conda-forge
dependencies:
  - zig=0.15.2
  # This is here for its protoc, which must be of the version in sources.toml.
  - libprotobuf=3.21.12
  - qemu-execve-aarch64=10
  # These are the C and C++ libraries of the system that QEMU stands in for.
  - sysroot_linux-aarch64=2.28
  - libstdcxx-devel_linux-aarch64=15
  - libgcc-devel_linux-aarch64=15
