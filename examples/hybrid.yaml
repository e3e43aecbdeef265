# Ranks against threads. hybrid.sh fills each node with as many ranks as the threads leave room for.
#
#   mpicc -O2 -fopenmp -o hybrid examples/hybrid.c
#   autotune --direct --knobs examples/hybrid.yaml --only 'OMP_*' --metric 'in (\S+) s' -- examples/hybrid.sh
knobs:
  - env: OMP_NUM_THREADS
    about: Threads of each rank; list numbers that divide the cores of a socket
    values: [1, 2, 4, 8]
    default: 1
  - env: OMP_WAIT_POLICY
    about: Whether idle threads spin or sleep
    values: [active, passive]
    when: {OMP_NUM_THREADS: [2, 4, 8]}
