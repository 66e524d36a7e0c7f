-- Over a series, which threads moved, and their CPU time.
with sample as materialized (
    select host, pid, rank, tid, thread, thread_name, stack, user_seconds + system_seconds as cpu,
           row_number() over (partition by host, pid, device_kind, tid
                              order by taken_at desc, snapshot desc) as age,
           device_kind
    from snapshots cross join threads using (snapshot) cross join stack_members using (snapshot, thread)
    where tid is not null),
history as (
    select host, pid, rank, tid, count(*) as snapshots, count(distinct stack) as stacks,
           round(max(cpu) - min(cpu), 3) as cpu_seconds,
           max(thread) filter (where age = 1) as last_thread
    from sample
    group by host, pid, device_kind, tid
    having count(*) > 1)
select rank, host, pid, tid, stacks > 1 as moved, stacks, snapshots, cpu_seconds, last_thread,
       (select function || coalesce(' (' || basename(file) || ':' || line || ')', '')
        from frames
        where thread = last_thread
        order by layer <> 'program', depth) as last_seen_in
from history
order by moved desc, rank, host, pid, tid;
