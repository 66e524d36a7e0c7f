-- What looks wrong with the program, worst first.
select * from findings;
