-- Takes the two sides of a timing round. Returns pairs of a base's and a head's compiled time that were measured close
-- together, or null if the round is not one of `compare.precision`.
-- Such a round has two parts: samples that alternate with eager's, and then samples of the compiled function alone.
-- The sides take turns through each part, and may end it with different numbers of samples.
create or replace macro close_sample_pairs(base, head) as (
    case
        when len(base['compiled_ms']) > len(base['eager_ms']) then list_concat(
            list_zip(
                list_slice(base['compiled_ms'], 1, len(base['eager_ms'])),
                list_slice(head['compiled_ms'], 1, len(head['eager_ms'])),
                true
            ),
            list_zip(
                list_slice(base['compiled_ms'], len(base['eager_ms']) + 1, -1),
                list_slice(head['compiled_ms'], len(head['eager_ms']) + 1, -1),
                true
            )
        )
    end
);
