-- Where the lanes of diverged GPU threads are, by line.
with places as (
    select thread, kernel, function, file, line, count(*) as lanes, sum(active) as active,
           ranges(lane) as numbers
    from (select thread from threads
          where iif(:thread is null, exec_mask <> live_mask, thread = :thread))
         cross join lanes using (thread)
    group by thread, function, file, line)
select kernel, (select name from kernels k where k.kernel = p.kernel) as name, function, file, line,
       count(*) as threads, sum(lanes) as lanes, sum(active) as active,
       min(thread) as first_thread, numbers as its_lanes
from places p
group by kernel, function, file, line
order by kernel, lanes desc, first_thread;
