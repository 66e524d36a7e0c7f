-- What looks wrong, the process, its kernels, waits, commonest stacks and problems. This is the default.
create table found as select * from findings;

select kind as finding, thread, message
from found
limit 20;

select snapshot, pid, rank, command,
       (select count(*) from threads t
        where t.snapshot = s.snapshot and device_kind = 'cpu') as threads,
       taken_at,
       coalesce((select fault || ' in thread ' || thread from threads t
                 where t.snapshot = s.snapshot and fault is not null),
                reason) as reason
from snapshots s
limit 20;

select kernel, device_name, name, threads, lanes, active_lanes
from kernels join devices using (snapshot, device)
order by lanes desc, kernel
limit 20;

select count(*) as waiting, min(thread) as first_thread, kind,
       coalesce(object, hex64(address)) as object,
       coalesce(owner, 'process ' || owner_pid) as owner, evidence, function, line
from waits
where kind not in ('syscall', 'sleep')
group by snapshot, kind, address, waits.object, waits.owner, owner_pid, file, line
order by waits.owner is null, count(*) desc, first_thread
limit 20;

-- A stack that took a fault comes first, however rare it is.
with members as (
    select stack, max(fault) as fault,
           coalesce(min(thread) filter (where fault is not null), min(thread)) as first_thread
    from stack_members join lanes using (thread, lane)
    group by stack)
select threads, first_thread,
       coalesce(fault || iif(threads > 1, ' in the first', '') || ':' || char(10), '')
           || iif(length(text) > 4000, substr(text, 1, 4000) || '<cut>', text) as stack
from members join stacks using (stack)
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
      union all select count(*), 'findings', '-q findings' from found
      union all select count(*), 'kernels', '-q kernels' from kernels
      union all select count(*), 'stacks', '-q stacks' from stacks
      union all select count(distinct message), 'problems', '-q problems' from problems)
where total > 20;
