-- Findings, source, waits and stacks. This is the default.
drop table if exists summary_findings;
create table summary_findings as select * from findings;

select kind as finding, thread, message
from summary_findings
limit 20;

-- The source of the first places that the worst findings name.
with worst as materialized (select rowid as number, * from summary_findings limit 3),
candidate as materialized (
    select number, message, f.thread, file, line
    from worst cross join frames f using (thread)
    where depth < 100
    union
    select number, message, w.thread, file, line
    from worst cross join waits w using (snapshot)
    where worst.kind = 'deadlock' and owner is not null
    union
    select number, message, r.thread, file, line
    from worst cross join ranks r
    where worst.kind = 'all-waiting'),
place as materialized (
    select min(number * 1000000 + mention) as position, thread, file, line
    from (select *, instr(message, basename(file) || ':' || line || ')') as mention from candidate)
    where mention
    group by file, line
    order by position
    limit 3)
select basename(file) || ':' || line
       || coalesce(char(10) || source(thread, file, line),
                   ' is not shown: ' || case source_status(thread, file)
                       when 'differs' then 'the file is not the one that was compiled'
                       when 'newer' then 'the file is newer than the program'
                       when 'untrusted' then 'to trust the file, give --source-dir' end)
           as source_lines
from place
where source_lines is not null
order by position;

select count(distinct rank) as count, substr(ranges(rank), 1, 100) as ranks, rank_state, mpi_call,
       function, file, line
from ranks
where (select count(*) from snapshots) > 1 and rank_state is not null
group by rank_state, mpi_call, function, file, line
order by count, min(rank)
limit 20;

select snapshot, pid, rank, command,
       (select nullif(count(*), 0) from threads t
        where t.snapshot = s.snapshot and device_kind = 'cpu') as threads,
       taken_at,
       coalesce((select fault || ' in thread ' || thread from threads t
                 where t.snapshot = s.snapshot and fault is not null),
                reason || coalesce(' with status ' || exit_code, '')) as reason
from snapshots s
where (arch is not null or snapshot not in (select snapshot from locales))
  and (coalesce(pid, taken_at) is not null or not complete or (select count(*) from snapshots) > 1)
limit 20;

select ranges(locale) as chapel_locales, locale_count as 'of', format,
       group_concat(distinct state) as state, sum(tasks) as tasks,
       round(sum(user_seconds + system_seconds), 6) as cpu_seconds,
       max(clock_seconds) as clock_seconds
from locales
group by run, locale_count, format
limit 20;

select count(*) as live_tasks, ranges(locale) as locales, function, file, line,
       max(task_traffic.last_time) as last_time, last_kind, last_peer, last_file, last_line
from locales cross join tasks using (snapshot, locale) left join task_traffic using (snapshot, task)
where tasks.state in ('running', 'queued')
group by function, file, line
order by live_tasks desc, file, line
limit 10;

select iif(tag_number = -1, '(start)', tag) as tag, count(distinct tag_number) as times,
       sum(tasks) as tasks, round(sum(cpu), 6) as cpu_seconds, round(sum(clock), 6) as clock_seconds
from (select tag, tag_number, sum(tasks) as tasks, sum(user_seconds + system_seconds) as cpu,
             max(clock_seconds) as clock
      from locale_tags
      group by tag_number, tag)
group by 1
order by clock_seconds desc
limit 10;

select file as busiest_file, line, sum(gets) as gets, sum(puts) as puts, sum(forks) as forks,
       sum(bytes) as bytes, max(strided) > 0 as lower_bound
from transfer_sites
group by file, line
order by sum(gets + puts + forks) desc, file, line
limit 10;

select source as busiest_source, destination, sum(gets) as gets, sum(puts) as puts,
       sum(forks) as forks, sum(bytes) as bytes, max(strided) > 0 as lower_bound
from links
group by source, destination
order by sum(gets + puts + forks) desc, source, destination
limit 10;

select kernel, device_name, name, threads, lanes, active_lanes
from kernels join devices using (snapshot, device)
order by lanes desc, kernel
limit 20;

select count(*) as waiting, min(thread) as first_thread, kind,
       coalesce(object, hex64(address)) as object,
       coalesce(owner, 'process ' || owner_pid) as owner, evidence, function, line
from waits
where kind not in ('syscall', 'sleep')
group by iif(kind = 'mpi', 0, snapshot), kind, address, waits.object, waits.owner, owner_pid, file, line
order by waits.owner is null, count(*) desc, first_thread
limit 20;

-- A stack that took a fault comes first, however rare it is.
with members as (
    select stack, max(fault) as fault,
           coalesce(min(thread) filter (where fault is not null), min(thread)) as first_thread
    from stack_members join lanes using (thread, lane)
    group by stack)
select threads, first_thread,
       coalesce('rank' || iif(ranks glob '*[,-]*', 's ', ' ') || substr(ranks, 1, 100) || char(10), '')
           || coalesce(fault || iif(threads > 1, ' in the first', '') || ':' || char(10), '')
           || iif(length(text) > 4000, substr(text, 1, 4000) || '<cut>', text) as stack
from stacks left join members using (stack)
where text <> ''
order by fault is null, threads desc, first_thread
limit 20;

select count(*) as problems, message, advice
from problems
group by message, advice
order by min(rowid)
limit 20;

select total - 20 as not_shown, kind, see
from (select count(*) as total, 'snapshots' as kind, 'select * from snapshots' as see from snapshots
      where arch is not null or snapshot not in (select snapshot from locales)
      union all select count(*), 'findings', '-q findings' from summary_findings
      union all select count(*), 'kernels', '-q kernels' from kernels
      union all select count(*), 'stacks', '-q stacks' from stacks
      union all select count(distinct message), 'problems', '-q problems' from problems)
where total > 20;

drop table summary_findings;
