#!/bin/sh
# Starts ./hybrid under Open MPI, with OMP_NUM_THREADS cores for each rank. Under Slurm, the last line could be:
#   srun --ntasks-per-node=$((cores / OMP_NUM_THREADS)) --cpus-per-task=$OMP_NUM_THREADS ./hybrid
export OMP_NUM_THREADS="${OMP_NUM_THREADS:-1}"
cores=${CORES_PER_NODE:-$(lscpu --parse=socket,core | grep -v '^#' | sort -u | wc -l)}
if [ $((cores % OMP_NUM_THREADS)) -ne 0 ]; then
	echo "$OMP_NUM_THREADS threads do not divide the $cores cores of a node" >&2
	exit 1
fi
exec mpirun --map-by "ppr:$((cores / OMP_NUM_THREADS)):node:PE=$OMP_NUM_THREADS" ./hybrid
