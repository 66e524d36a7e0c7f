-- The boxes of the wait-for graph; see wait_graph.c. Another process has a negative id.
with edge as materialized (
    select snapshot, thread, kind, coalesce(object, hex64(address)) as object, evidence, timed,
           function, file, line, owner_pid, owner_name,
           coalesce(owner, -((snapshot << 32) + owner_pid)) as owner
    from waits),
holder as materialized (select distinct owner as id from edge where owner is not null),

-- Threads that wait alike share a box, unless someone waits for them.
box as (
    select snapshot, min(thread) as id, owner, iif(owner is null, 0, count(*)) as threads, evidence,
           iif(count(*) = 1, 'Thread ' || thread,
               printf('%,d threads: ', count(*)) || ranges(thread)) as who,
           case kind when 'barrier' then 'at a barrier:'
                     when 'join' then 'waiting to join a thread'
                     when 'sleep' then 'asleep'
                     when 'syscall' then 'waiting in'
                     when 'mpi' then 'waiting in'
                     else 'waiting for ' || kind end as verb,
           iif(timed and kind <> 'sleep', 'timed', null) as timed,
           iif(kind = 'join', null, object) as object, function, file, line
    from edge
    where owner is not null or thread in holder
    group by iif(thread in holder, thread, 0), owner, kind, edge.object, evidence, edge.timed,
             function, file, line
    union all
    select t.snapshot, id, null, 0, null, 'Thread ' || id, coalesce('took ' || fault, 'not waiting'),
           null, null, function, file, line
    from holder cross join threads t on t.thread = id
         left join frames f on f.thread = id
              and depth = coalesce((select depth from frames where thread = id and layer = 'program'), 0)
    where id not in (select thread from edge)
    union all
    select null, owner, null, 0, null, 'Process ' || owner_pid, 'running', null, owner_name,
           null, null, null
    from edge
    where owner < 0
    group by owner)

select id, owner, threads, evidence = 'inferred', s.kind is 'deadlock' as in_cycle, who,
       s.kind as mark, process, verb, timed, object, function, file, line,
       -- Threads start with their process's name, which says nothing.
       (select nullif(thread_name, (select thread_name from threads where snapshot = t.snapshot))
        from threads t where t.thread = id and box.threads < 2) as name
from box left join report.suspects s on s.thread = id left join report.processes using (snapshot)
order by in_cycle desc, position is null, position, threads desc, id;
