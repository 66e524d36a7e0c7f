-- What each thread is doing, and the innermost line of the program's own code.
select thread, tid, thread_name, thread_state, syscall, function, file, line
from threads t
     join snapshots s using (snapshot)
     left join frames f using (thread)
where f.depth is null
   or f.depth = coalesce((select min(depth) from frames own
                          where own.thread = t.thread and own.module = s.executable), 0);
