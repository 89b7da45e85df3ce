-- How many of these graph breaks have a site's reason, in a file of its name. Lines and folders move.
create or replace macro breaks_alike(breaks, wanted) as (
    occurrences([
        other for other in breaks
        if other.reason = wanted.reason and parse_filename(other.file) is not distinct from parse_filename(wanted.file)
    ])
);
