c_stdlib:
  - if: linux
    then: sysroot
  - if: osx
    then: macosx_deployment_target
  - if: win
    then: vs
c_stdlib_version:
  - if: linux
    then: "2.28"
  - if: osx
    then: "13.3"
c_compiler_version:
  - if: linux
    then: "15"
cxx_compiler_version:
  - if: linux
    then: "15"
