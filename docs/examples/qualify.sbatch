#!/bin/sh
# Accepts the job's nodes, or names the ones to drain. Arguments go to `linkgauge qualify`:
#
#   sbatch --nodelist='node[001-128]' qualify.sbatch --expect-bw 380Gbit/s
#   sbatch --nodes=64 --gpus-per-node=8 --time=150 qualify.sbatch --for 2h
#
# The job exits 0 on a pass, 3 on a failure, and 4 if something could not be judged. With
# --no-kill it outlives a node that dies.
#
#SBATCH --job-name=qualify
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --time=30

exec linkgauge qualify --output "qualify-$SLURM_JOB_ID.jsonl" \
    --bad-hosts "bad-hosts-$SLURM_JOB_ID.txt" "$@"
