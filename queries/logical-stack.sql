-- Stacks continued into each OpenMP region's opener.
with recursive part (thread, number, on_thread, from_depth) as (
    select thread, 0, thread, 0 from threads
    where device_kind = 'cpu' and (:thread is null or thread = :thread)
    union all
    -- A thread is a worker of at most one region: the outermost that it is in.
    select part.thread, number + 1, leader,
           (select min(depth) from frames where frames.thread = leader and sp = leader_sp)
    from part
         cross join tasks on tasks.thread = on_thread and kind = 'implicit' and thread_num > 0
         cross join regions using (region)
    where number < 100)
select part.thread, row_number() over (partition by part.thread order by number, depth) - 1 as step,
       on_thread, depth, function, coalesce(file, module) as file, line
from part cross join frames on frames.thread = on_thread and depth >= from_depth
where layer = 'program'
order by part.thread, step;
