#!/bin/sh
#SBATCH --job-name=autotune
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --time=20
#
# Tunes job settings on the nodes of this job. Give it the shape and the modules of your real jobs:
#
#   sbatch --nodes=4 --ntasks-per-node=32 autotune.sbatch --workload cfd
#
# If time runs out, go on with: sbatch --nodes=4 --ntasks-per-node=32 autotune.sbatch resume

# module load openmpi

[ $# -gt 0 ] || set -- --workload cfd

# Not under srun: autotune starts its own agents and ranks. With exec, Slurm's signals reach it.
exec "${AUTOTUNE:-autotune}" "$@"
