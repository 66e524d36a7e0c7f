select count, ranks, rank_state as state, mpi_call, function, file, line, first_thread
from {ranks}
where rank_state is not null or exists (select 1 from ranks where rank_state is not null);
