# Read by packaging/build, in the folder where it has staged usr/.
name: autotune
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The autotune developers
description: |-
  Fabric autotuner for HPC clusters
  Measures which MPI and network settings make a workload fastest on a set of
  nodes, and writes them as env files for jobs and setup files for nodes.
suggests:
  - perftest
contents:
  - src: usr/bin/autotune
    dst: /usr/bin/autotune
  - src: usr/share/man/man1/*
    dst: /usr/share/man/man1/
  - src: usr/share/doc/autotune
    dst: /usr/share/doc/autotune
    type: tree
  - src: usr/share/bash-completion/completions/autotune
    dst: /usr/share/bash-completion/completions/autotune
  - src: usr/share/fish/vendor_completions.d/autotune.fish
    dst: /usr/share/fish/vendor_completions.d/autotune.fish
  - src: usr/share/zsh/site-functions/_autotune
    dst: /usr/share/zsh/vendor-completions/_autotune
    packager: deb
  - src: usr/share/zsh/site-functions/_autotune
    dst: /usr/share/zsh/site-functions/_autotune
    packager: rpm
