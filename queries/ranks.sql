-- The ranks, grouped by what they are doing, fewest first.
select count(distinct rank) as count, ranges(rank) as ranks, rank_state, mpi_call, function, file, line,
       min(thread) as first_thread
from ranks
group by rank_state, mpi_call, function, file, line
order by count, min(rank);
