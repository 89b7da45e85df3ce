-- Takes the noise of one point, and the sizes of two groups of points.
-- Returns the standard error of the difference between the groups' means.
create or replace macro error_of_difference(sigma, first_size, second_size) as (
    sigma * sqrt(1 / first_size + 1 / second_size)
);
