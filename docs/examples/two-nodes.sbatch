#!/bin/sh
# Atomics and puts in both directions between two nodes. Arguments go to `linkgauge run`:
#
#   sbatch two-nodes.sbatch
#   sbatch --nodelist=a,b two-nodes.sbatch --transport ucx
#
# Each PE gets two cores, because NVSHMEM's proxy thread spins beside it. For --exclusive and
# GPUs, see one-node.sbatch.
#
#SBATCH --job-name=linkgauge
#SBATCH --nodes=2
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=2
#SBATCH --exclusive
#SBATCH --time=20

exec linkgauge run atomic-bw atomic-lat put-bw --pairs all \
    --output "linkgauge-$SLURM_JOB_ID.jsonl" "$@"
