# Knobs for a program that uses NCCL. This file has not been run on a GPU.
#
#   autotune --knobs examples/nccl.yaml --only 'NCCL_*' --metric 'Avg bus bandwidth *: *(\S+)' --maximize \
#       -- mpirun ... all_reduce_perf -b 8 -e 128M -f 2
#
# Export NCCL_NET=IB first, so that a run fails instead of falling back to sockets.
knobs:
  - env: NCCL_IB_QPS_PER_CONNECTION
    about: Queue pairs for each connection; more can spread traffic over a fabric's routes
    values: [1, 2, 4, 8]
    default: 1
    log: true
  - env: NCCL_IB_SPLIT_DATA_ON_QPS
    about: Split each message over the queue pairs, or take them in turn
    values: [0, 1]
    when: {NCCL_IB_QPS_PER_CONNECTION: [2, 4, 8]}
  - env: NCCL_CROSS_NIC
    about: Whether a ring may use different adapters on different nodes
    values: [0, 1, 2]
    default: 2
  - env: NCCL_BUFFSIZE
    about: Bytes of buffer between a pair of GPUs
    range: [1MiB, 16MiB]
    log: true
  - env: NCCL_ALGO
    about: Collective algorithm; another order of summing can change floating-point results
    values: [Ring, Tree]
