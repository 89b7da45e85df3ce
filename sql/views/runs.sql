-- One row per run.
-- - Sort by `ordered_at`, and then by `run_id`, to get the runs in the order in which they were made. It differs from
--   `started_at` only if a clock was wrong.
-- - Times and memory can be compared only between runs that have the same `machine`.
-- - `revision` is the git revision of your own code, if the working tree was clean. `torch_git` is that of torch.
-- - The runs of one comparison, confirmation or bisection share an `experiment`. They are not part of any history.
-- Reads raw.runs, with each run's latest state and its environment.
create or replace view runs as
with latest_state as (
    select
        run_id,
        arg_max(state, position) as state,
        arg_max(changed_at, position) as changed_at,
        arg_max_null(detail, position) as detail
    from raw.run_states
    group by run_id
)

select
    run.run_id,
    run.started_at,
    case when latest.state != 'running' then latest.changed_at end as ended_at,
    run.track,
    coalesce(latest.state, 'running') as state,
    latest.detail,
    coalesce(env.torch_version, run.torch_version) as torch_version,
    run.device,
    run.runner,
    coalesce(run.machine, concat_ws(
        ', ', env.cpu, env.gpu, case env.threads when 1 then '1 thread' else env.threads || ' threads' end, run.runner
    )) as machine,
    env.torch_git,
    env.python,
    env.cuda,
    env.driver,
    env.triton,
    env.compiler,
    env.cpu,
    env.cores,
    env.gpu,
    env.threads,
    env.affinity,
    env.allocator,
    env.packages,
    env.image,
    run.revision,
    run.hardware,
    case when run.kind is not null then coalesce(run.base_run, run.run_id) end as experiment,
    run.label,
    run.ordered_at
from raw.runs as run
left join latest_state as latest using (run_id)
left join raw.environment as env using (run_id);
