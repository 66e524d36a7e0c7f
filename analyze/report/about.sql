-- Runs first: the working tables that several parts share, and then the page's heading.
create table report.found as select * from findings;

-- How to tell the snapshots apart, if there are several.
create table report.processes (snapshot integer primary key, process);
insert or ignore into report.processes
select snapshot,
       coalesce('rank ' || rank, 'pid ' || pid, 'snapshot ' || snapshot)
       || iif(count(*) over (partition by rank, iif(rank is null, pid, 0)) > 1
              and coalesce(rank, pid) is not null, ', snapshot ' || snapshot, '')
from snapshots
where (select count(*) from snapshots) > 1;

-- The threads that the findings name. A deadlock's others are found through their owners.
create table report.suspects (thread integer primary key, kind, position);
with recursive suspect (thread, kind, position) as (
    select thread, kind, rowid from report.found where thread is not null
    union
    select owner, s.kind, position
    from suspect s cross join waits using (thread)
    where s.kind = 'deadlock' and owner is not null)
insert or ignore into report.suspects select * from suspect order by position;

with about as (
    select (select basename(executable) from snapshots where executable is not null) as program,
           count(*) as snapshots, count(distinct executable) as programs,
           count(distinct rank) as ranks, count(distinct host) as hosts, min(taken_at) as taken_at,
           nullif(sum(not complete), 0) as incomplete,
           (select count(distinct locale) from locales) as locales
    from snapshots)
select program,
       coalesce(program || iif(programs > 1, ' and others', ''), iif(locales, 'Chapel run', null),
                (select basename(path) from snapshots), 'Snapshot') as title,
       iif(snapshots > max(ranks, 1), snapshots, null) as snapshots,
       iif(ranks > max(locales, 1), ranks, null) as ranks, nullif(locales, 0) as locales,
       iif(hosts > 1, hosts, null) as hosts, incomplete,
       (select nullif(count(*), 0) from threads) as threads,
       (select sum(lanes) from kernels) as lanes,
       replace(substr(taken_at, 1, 19), 'T', ' ') as taken_at
from about;
