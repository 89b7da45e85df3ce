-- Takes the baseline and the value of two changes. Returns whether they span much the same values.
create or replace macro spans_overlap(first_from, first_to, second_from, second_to) as (
    least(greatest(first_from, first_to), greatest(second_from, second_to))  -- where the shared range ends,
    - greatest(least(first_from, first_to), least(second_from, second_to))  -- less where it begins,
    >= $accepted_overlap * least(abs(first_to - first_from), abs(second_to - second_from))  -- against the smaller span
);
