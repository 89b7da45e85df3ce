-- One row per run, case and step of the mode `train-loop`, or token of the mode `generate`. See docs/models.md.
-- - In a training loop, `eager_value` and `compiled_value` are the losses. `error` is the distance between the two sets
--   of weights, as a share of how far eager's have moved. `noise` is the same distance for an eager copy with noisy
--   gradients. `memory_mb` is what the compiled loop has kept since the first step.
-- - In generation, `label` names the prompt, and the values are the log-probability of eager's token. `error` is the
--   relative error of the logits.
-- Reads raw.trajectory.
create or replace view trajectories as
with points as (
    select
        run_id,
        case_id,
        unnest(points, recursive := true)
    from raw.trajectory
)

select
    cases.*,
    points.* exclude (run_id, case_id)
from points
inner join staging.case_columns as cases using (run_id, case_id);
