#!/bin/sh
# The main job between two PEs on one node. Arguments go to `linkgauge run`:
#
#   sbatch one-node.sbatch
#   sbatch --ntasks=8 one-node.sbatch put-bw --pairs all -b 4M
#
# --exclusive keeps other jobs off the node, and makes all its GPUs visible to every PE. Where a
# site wants GPUs asked for, add --gpus-per-node=N; --gpus-per-task would hide them from each other.
#
#SBATCH --job-name=linkgauge
#SBATCH --nodes=1
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=2
#SBATCH --exclusive
#SBATCH --time=10

exec linkgauge run --np "$SLURM_NTASKS" --output "linkgauge-$SLURM_JOB_ID.jsonl" "$@"
