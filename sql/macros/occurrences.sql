-- How often the sites in a list were hit: 0 for an empty list, null where nothing was measured.
create or replace macro occurrences(sites) as (
    case when sites is not null then coalesce(list_sum([site.count for site in sites]), 0)::integer end
);
