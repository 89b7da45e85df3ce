-- The mean of a list in which nothing counts as further than `reach` from `middle`, its median.
-- Nearly as precise as the mean, and nearly as deaf to outliers as the median.
create or replace macro robust_mean(xs, middle, reach) as (
    list_avg([least(greatest(x, middle - reach), middle + reach) for x in xs])
);
