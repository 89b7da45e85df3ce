-- Takes the standard deviations of two independent errors. Returns that of their sum.
create or replace macro combined_noise(first_sigma, second_sigma) as sqrt(first_sigma ** 2 + second_sigma ** 2);
