-- The places that the findings' messages name, each once.
with suspect as materialized (
    select s.thread, position, message
    from report.suspects s join report.found f on f.rowid = position
    order by position
    limit 100),
named as materialized (
    select min(position) as position, thread, function, file, line
    from (select position, message, thread, function, file, line
          from suspect cross join frames using (thread)
          union all
          select position, message, thread, function, file, line
          from suspect cross join faults using (thread)
          union all
          select f.rowid, message, r.thread, function, file, line
          from report.found f cross join ranks r
          where kind = 'all-waiting')
    where instr(message, basename(file) || ':' || line || ')')
    group by file, line)
select function, file, line, source(thread, file, line, 4) as excerpt,
       nullif(nullif(source_status(thread, file), 'verified'), 'older') as status
from named
order by position, thread;
