-- What one side of a round measured for a metric. The list is empty if it measured nothing.
create or replace macro round_samples(reading, metric) as (
    case
        when metric in ('compiled_ms', 'kernel_ms') then reading['compiled_ms']
        when metric = 'eager_ms' then reading['eager_ms']
        when metric = 'speedup'
            then [pair[1] / pair[2] for pair in list_zip(reading['eager_ms'], reading['compiled_ms'])]
        else [each for each in [reading['measures'][metric]] if each is not null]
    end
);
