#!/bin/bash
#SBATCH --job-name=compilewatch
#SBATCH --gpus=1 --cpus-per-task=8 --mem=64G
#SBATCH --time=01:00:00
#SBATCH --requeue
# Ask for one kind of node too, with --constraint or a partition: times are compared only between similar machines.

source ~/venvs/torch/bin/activate
cd ~/my-kit
python run.py --output "results-$SLURM_JOB_ID.jsonl" --minutes 55
status=$?
# A requeued job keeps its id, and so continues the same file.
if [ $status -eq 130 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt 5 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
