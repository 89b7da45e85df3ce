-- The sites among one run's graph breaks that an earlier run's do not account for.
create or replace macro added_breaks(earlier, later) as (
    [place for place in later if breaks_alike(later, place) > breaks_alike(earlier, place)]
);
