-- Threads whose lanes are at the same lines and equally active; see lane_map.c.
with thread as (
    select thread, threads, max(c.fault) as fault,
           group_concat(printf('%d %d %d', lane, number, iif(c.fault is null, c.active, 2)), ' ')
               as lanes
    from report.cells c
         cross join report.places p on p.line is c.line and p.function is c.function and p.file is c.file
    group by thread)
select sum(threads) as threads, lanes, min(thread) as first_thread
from thread
group by lanes
order by min(fault is null), sum(threads) desc, first_thread;
