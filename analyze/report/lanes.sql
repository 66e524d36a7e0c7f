-- The source lines that GPU lanes are at. Only one thread of each shape is looked at closely.
create table report.cells as
with shape as (
    select min(thread) as thread, count(*) as threads
    from threads t
    where device_kind in ('nvidia', 'intel')
    group by device,
             (select group_concat(printf('%d %d %s %s', lane, active, coalesce(pc, function), fault))
              from lanes l where l.thread = t.thread))
select thread, threads, lane, active, fault, function, file, line
from shape cross join lanes using (thread);

create table report.places as
select row_number() over (order by max(fault) is null, sum(threads) desc, file, line, function)
           as number,
       function, file, line, max(fault) as fault, sum(threads) as lanes,
       sum(threads * active) as active
from report.cells
group by function, file, line;
create index report.by_line on places (line, function, file);

select *, iif(line is null, iif(function is null, 'unknown code', 'line unknown'), null) as note,
       160 * lanes / max(lanes) over () as bar, 160 * active / max(lanes) over () as active_bar
from report.places
order by number;
