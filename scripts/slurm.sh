#!/usr/bin/env bash
# sbatch scripts/slurm.sh CORPUS RUNS
# Trains on two nodes of four GPUs. If RUNS holds a run already, it resumes that one.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=24:00:00
#SBATCH --requeue
set -euo pipefail
corpus="$1" runs="$2"

# On a disk that the nodes share, so that one process prepares the banks for all.
export ROOMACOUSTICS_CACHE="${ROOMACOUSTICS_CACHE:-$runs/.cache}"

start=(--config ast_joint.yaml --data.root "$corpus")
if compgen -G "$runs/*/checkpoints/last.ckpt" > /dev/null; then
    start=(--ckpt_path last)
fi
srun roomacoustics fit "${start[@]}" --trainer.default_root_dir "$runs" \
    --trainer.num_nodes "$SLURM_NNODES" --trainer.devices "$SLURM_NTASKS_PER_NODE"
