-- The program's innermost frame in each thread that a finding names.
with frame as materialized (
    select position, thread, lane, function, min(depth) as depth
    from report.suspects cross join threads using (thread) cross join frames using (thread)
    where lane = coalesce((select lane from faults f where f.thread = threads.thread), first_lane)
      and layer = 'program' and not in_handler and function is not null
    group by thread)
select thread, function, name, type,
       coalesce(iif(type glob '*[*]' and typeof(value) = 'integer', hex64(value), value),
                '<' || status || '>') as value
from (select * from frame order by position, thread limit -1)
     cross join variables using (thread, lane, depth);
