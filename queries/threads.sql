-- What each thread is doing, and where in the program.
with own as (
    select thread, lane, coalesce(min(depth) filter (where module = executable), 0) as depth
    from snapshots join threads using (snapshot) cross join frames using (thread)
    where lane = first_lane
    group by thread)
select thread, tid, thread_name, thread_state, syscall, function, file, line
from threads
     left join own using (thread)
     left join frames using (thread, lane, depth);
