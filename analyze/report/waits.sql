-- Ranks that wait alike share a row.
select sum(threads) as threads, min(first_thread) as first_thread, kind, object,
       owner as owner_thread, owner_pid, evidence, function, file, line
from {waits}
group by kind, object, owner, owner_pid, evidence, function, file, line
order by owner is null, threads desc, first_thread;
