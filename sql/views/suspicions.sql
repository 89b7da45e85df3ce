-- One row per series and run on which it looked worse, on too little evidence to be raised.
-- `confirmation` is refuted or undecided, if it was measured again.
create or replace view suspicions as
select
    changes.run_id,
    changes.started_at,
    changes.track,
    changes.series_id,
    changes.case_id,
    changes.model,
    changes.device,
    points.batch_size,
    changes.mode,
    changes.dtype,
    changes.variant,
    changes.stage,
    changes.metric,
    changes.baseline,
    changes.value,
    changes.change,
    changes.before_run as previous_run,
    rechecks.verdict as confirmation
from staging.described_changes as changes
inner join staging.points using (series_id, night)
left join staging.rechecks using (run_id, case_id, metric)
where changes.verdict = 'suspect';
