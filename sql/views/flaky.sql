-- One row per series and run on which it turned bad again, after flipping too often to be raised each time.
create or replace view flaky as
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
    changes.before_run as previous_run
from staging.described_changes as changes
inner join staging.points using (series_id, night)
where changes.verdict = 'flaky' and changes.direction = 1;
