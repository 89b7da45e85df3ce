-- One row per finished bisection. See docs/compare.md.
-- - `last_good` and `first_bad` are the answer. If `first_bad` is null, no difference between the two ends was shown.
-- - `untested` lists the versions between those two that could not be tested. Any of them may be the first bad one.
-- - `good_git` and `bad_git` are torch's git hashes, and `commits_url` links to the commits between them.
-- - `blame` is the compiler layer that most likely caused the change. It is null if your own commit changed a step's
--   time or memory without adding a graph break.
-- - `code_diff` is a diff of the generated code, and `repro` is a script that shows the change.
-- Reads raw.bisected, and the runs on either side of its answer.
create or replace view bisections as
select
    answer.run_id,
    experiments.started_at,
    experiments.parent_run,
    answer.finding,
    answer.case_id,
    cases.* exclude (run_id, case_id),
    answer.metric,
    answer.good,
    answer.bad,
    answer.last_good,
    answer.first_bad,
    answer.untested,
    answer.last_good_run,
    answer.first_bad_run,
    good.torch_git as good_git,
    bad.torch_git as bad_git,
    good.revision as good_revision,
    bad.revision as bad_revision,
    case
        when good.torch_git != bad.torch_git
            then 'https://github.com/pytorch/pytorch/compare/' || good.torch_git || '...' || bad.torch_git
    end as commits_url,
    case
        when answer.first_bad is null then null
        when answer.metric = 'accuracy_status' then coalesce(checked.blame, checked_before.blame)
        when answer.metric like 'eager%' or answer.metric = 'load_status' then 'eager'
        when metrics.stage = 'coverage' then 'dynamo'
        when answer.metric like '%compile_s'
            then
                list_max([
                    (code.dynamo_s - code_before.dynamo_s, 'dynamo'),
                    (code.aot_autograd_s - code_before.aot_autograd_s, 'aot_autograd'),
                    (code.inductor_s + code.native_s - code_before.inductor_s - code_before.native_s, 'inductor')
                ])[2]
        when metrics.kind = 'exact' then null
        when captured.graph_breaks > captured_before.graph_breaks then 'dynamo'
        when good.torch_git = bad.torch_git and good.revision != bad.revision then null
        when code.fingerprint != code_before.fingerprint then 'inductor'
        -- The generated code is the same, so the change is in ATen's kernels or in the C++ headers.
        when code.fingerprint = code_before.fingerprint then 'runtime'
    end as blame,
    answer.code_diff,
    checked.repro,
    answer.detail
from raw.bisected as answer
inner join experiments using (run_id)
left join staging.case_columns as cases using (run_id, case_id)
left join metrics using (metric)
left join runs as good on answer.last_good_run = good.run_id
left join runs as bad on answer.first_bad_run = bad.run_id
left join accuracy as checked on bad.run_id = checked.run_id and answer.case_id = checked.case_id
left join accuracy as checked_before on good.run_id = checked_before.run_id and answer.case_id = checked_before.case_id
left join coverage as captured on bad.run_id = captured.run_id and answer.case_id = captured.case_id
left join coverage as captured_before
    on good.run_id = captured_before.run_id and answer.case_id = captured_before.case_id
left join raw.compilation as code on bad.run_id = code.run_id and answer.case_id = code.case_id and code.cache = 'cold'
left join raw.compilation as code_before
    on good.run_id = code_before.run_id and answer.case_id = code_before.case_id and code_before.cache = 'cold';
