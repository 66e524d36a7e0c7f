-- What the blocked threads wait for, and who holds it.
select count(*) as threads, min(thread) as first_thread, kind,
       coalesce(object, hex64(address)) as object, owner, owner_pid, evidence, function, file, line
from waits
group by iif(kind = 'mpi', 0, snapshot), kind, address, waits.object, owner, owner_pid, file, line
order by owner is null, count(*) desc, first_thread;
