-- Takes the base or head side of a timing round, and a metric's name and `timing` from the registry.
-- Returns the list of its samples of that metric, which is empty if the round did not measure it.
create or replace macro round_samples(side, metric, timing) as (
    case timing
        when 'compiled_ms' then side['compiled_ms']
        when 'eager_ms' then side['eager_ms']
        when 'speedup' then [pair[1] / pair[2] for pair in list_zip(side['eager_ms'], side['compiled_ms'], true)]
        else [each for each in [side['measures'][metric]] if each is not null]
    end
);
