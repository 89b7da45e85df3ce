-- Whether a compile waited so long for a CPU that other programs must have been at work.
create or replace macro is_delayed(queued) as (queued > 0.25);
