-- What looks wrong with the program, worst first. docs/diagnosis.md gives the rule for each kind.
with recursive

-- The program's innermost call. A thread that handled its fatal signal counts from where that came.
place as not materialized (
    select thread,
           coalesce((select ' in ' || coalesce(function, hex64(f.pc))
                            || coalesce(' (' || file || ':' || line || ')', '')
                     from frames f
                     where f.thread = t.thread and not in_handler
                     order by layer <> 'program', function is null and depth = 0, depth
                     limit 1), '') as words
    from threads t),

waiting as materialized (
    select snapshot, thread, kind, object, owner, evidence, timed, region,
           -- These spin whether or not there is a task to run, or their turn has come.
           timed or (spinning and owner is null and kind in ('taskwait', 'taskgroup', 'ordered'))
               as may_end,
           case kind
           when 'barrier' then case object when 'end of region' then 'at the end of the region'
                                           when 'tasks' then 'at a barrier, for tasks'
                                           else 'at a barrier' end
           when 'join' then 'to join a thread'
           when 'taskwait' then 'for its child tasks'
           when 'taskgroup' then 'for its task group'
           when 'ordered' then 'for its turn in an ordered loop'
           when 'sleep' then 'in a sleep'
           when 'syscall' then 'in ' || object
           when 'child' then 'for a child process'
           when 'critical' then 'for critical section' || coalesce(' ' || object, '')
           else 'for ' || kind || coalesce(' ' || coalesce(object, hex64(address)), '')
           end
           || coalesce(' (process ' || owner_pid || coalesce(', ' || owner_name, '') || ')', '')
           as words
    from waits),

-- A signal from outside says that someone gave up on the program, not that it crashed.
ended as materialized (
    select snapshot, thread, fault, fault_address, sp, stack_start, stack_end, tid = pid as is_main,
           coalesce(signal_sender <> pid, 0) or fault = 'SIGQUIT'
               or exists (select 1 from waits w where w.thread = t.thread and not spinning)
               as from_outside
    from threads t join snapshots using (snapshot)
    -- A debugger's core names the signal with which it stopped the program.
    where device_kind = 'cpu' and fault not in ('SIGSTOP', 'SIGTSTP', 'SIGINT')),

-- The thread that ends a wrapped command is its snapshot's first.
watched as materialized (
    select snapshot, rank, reason, exit_code,
           (select min(thread) from threads t where t.snapshot = s.snapshot) as thread
    from snapshots s
    where reason in ('exit', 'timeout')),

overflow as (
    select *
    from ended e
    where fault = 'SIGSEGV' and not from_outside
      and iif(fault_address is null, sp < stack_start + 256,
              fault_address between sp - 65536 and stack_start - 1)
      and exists (select 1 from frames f
                  where f.thread = e.thread and f.sp between stack_start and stack_end)),

-- Each thread waits for at most one other, so a walk can end at any with a lower key than its first.
-- The keys are scrambled ids: threads that wait in the order of their ids would make long walks.
edge as materialized (
    select *, thread * 2654435761 % 4294967296 as key, owner * 2654435761 % 4294967296 as owner_key
    from waiting
    where owner is not null and not timed),
walk (first_key, thread) as (
    select key, thread
    from edge
    where owner_key >= key and thread in (select owner from edge where key >= owner_key)
    union
    select first_key, owner from walk join edge using (thread) where owner_key > first_key),
cycle (first, thread, step) as (
    select min(thread), min(thread), 0
    from walk join edge using (thread)
    group by first_key
    having max(owner_key = first_key)
    union all
    select first, owner, step + 1 from cycle join edge using (thread) where owner <> first),

team as materialized (
    select snapshot, region, team_size, lost_threads, stalled_seconds, count(*) as held,
           count(*) filter (where kind = 'barrier') as arrived,
           coalesce(min(thread) filter (where kind = 'barrier'), min(thread)) as first_waiter,
           count(*) filter (where kind = 'barrier' and object = 'end of region') as at_end,
           count(*) filter (where is_inside) as inside,
           min(thread) filter (where is_inside) as first_inside
    from (select *, kind = 'barrier' and object in ('within region', 'reduction') as is_inside
          from waiting)
         join regions using (snapshot, region)
    group by region),
region_place as not materialized (
    select region, coalesce(' in ' || function, '')
                   || coalesce(' (' || file || ':' || line || ')', '') as words
    from regions),

-- A busy team has threads at its barriers too, so it takes proof that this one is stuck.
stuck as materialized (
    select *
    from team b
    where 2 * held >= team_size and not lost_threads and not (at_end and inside)
      and (stalled_seconds is not null
           or exists (select 1 from ended e where e.snapshot = b.snapshot and from_outside)
           or not exists (select 1 from threads t
                          where t.snapshot = b.snapshot
                            and t.thread not in (select thread from waiting where not may_end)))),
-- Those that it waits for, and whoever those wait for in turn.
late (region, thread) as (
    select region, thread
    from stuck cross join tasks using (region)
    where arrived and kind = 'implicit' and thread is not null
      and not exists (select 1 from waiting w
                      where w.thread = tasks.thread and w.region = tasks.region and w.kind = 'barrier')
    union
    select region, owner from stuck join edge using (region)
    union
    select late.region, owner from late join edge using (thread)),

-- One bad instruction usually faults in many threads. The other columns are the first one's.
gpu_fault as (
    select snapshot, min(thread) as thread, count(thread) as threads, lane, lanes, fault, kernel,
           unit, pc, function, file, line, address,
           group_x || ',' || group_y || ',' || group_z as work_group,
           item_x || ',' || item_y || ',' || item_z as work_item
    from faults
    group by device, kernel, fault, pc),

finding (severity, snapshot, kind, thread, message) as (
    select 0, snapshot, 'gpu-fault', thread,
           coalesce((select 'Kernel ' || name from kernels k where k.kernel = g.kernel), 'A kernel')
           || ' took ' || fault || coalesce(' at address ' || hex64(address), '')
           || coalesce(' in ' || coalesce(function, hex64(pc)), '')
           -- A failed assert stops in the vendor's library, which has no lines.
           || coalesce(' (' || file || ':' || line || ')',
                       (select ', called by ' || function || ' (' || file || ':' || line || ')'
                        from frames f
                        where f.thread = g.thread and f.lane = g.lane and depth and line
                        order by depth), '')
           || ',' || char(10)
           || iif(thread is null,
                  coalesce('on unit ' || unit || ', ', '') || 'in a thread that the device does not name.',
                  coalesce('in work-group (' || work_group || '), ', '')
                  || coalesce(iif(lanes = '' || lane, '', 'first in ') || 'work-item (' || work_item || '), ', '')
                  || 'thread ' || thread
                  || coalesce(iif(lanes = '' || lane, ', lane ', ', lanes ') || lanes, '')
                  || iif(threads > 1, '; and in ' || (threads - 1) || ' more.', '.'))
    from gpu_fault g

    union all
    select 1, snapshot, 'stack-overflow', thread,
           'Thread ' || thread || ' overflowed its stack of '
           || ((stack_end - stack_start + 512) / 1024) || ' KiB'
           || (select words from place p where p.thread = o.thread) || '; it needs more than '
           || ((stack_end - min(sp, stack_start)) / 1024) || ' KiB. '
           || case when is_main then 'Raise the limit with ulimit -s.'
                   when exists (select 1 from tasks t where t.thread = o.thread and thread_num > 0)
                   then coalesce((select name || '=' || value || ' is too small.'
                                  from environment n
                                  where n.snapshot = o.snapshot and name in
                                        ('KMP_STACKSIZE', 'OMP_STACKSIZE', 'GOMP_STACKSIZE')
                                  order by name = 'GOMP_STACKSIZE', name),
                                 'Set a larger OMP_STACKSIZE.')
                   else 'Give it a larger one with pthread_attr_setstacksize.' end
    from overflow o

    union all
    select 2, snapshot, 'crash', thread,
           'Thread ' || thread || ' crashed with ' || fault
           || coalesce(' at address ' || hex64(fault_address), '')
           || (select words from place p where p.thread = e.thread) || '.'
           || coalesce((select char(10) || 'It was raised by a signal handler, in ' || function
                               || coalesce(' (' || file || ':' || line || ')', '') || '.'
                        from frames f
                        where f.thread = e.thread and in_handler and layer = 'program'
                        order by depth), '')
    from ended e
    where not from_outside and thread not in (select thread from overflow)

    union all
    select 2, snapshot, 'crash', thread,
           'Core ' || mesh_row || ',' || mesh_col || ' (thread ' || thread || ') took an exception, '
           || fault
           || coalesce((select ', in ' || coalesce(function, hex64(f.pc))
                               || coalesce(' (' || file || ':' || line || ')', '')
                        from frames f
                        where f.thread = c.thread and found_by = 'interrupt'
                          and serving_interrupts like '%exception%'
                        order by depth), '')
           || iif(serving_interrupts like '%exception%', '.',
                  '. That interrupt is held off, so the core has run on and the place is lost.')
    from threads cross join epiphany_cores c using (snapshot, thread)
    where fault is not null and device_kind = 'epiphany'

    union all
    select 2, snapshot, 'failing-exit', thread,
           'Thread ' || thread
           || case when exists (select 1 from frames f
                                where f.thread = w.thread and function like '%MPI_Abort')
                   then ' called MPI_Abort' || coalesce(' with code ' || exit_code, '')
                   when exit_code is null then ' met a fatal MPI error'
                   else ' ended the program with exit status ' || exit_code end
           || (select words from place p where p.thread = w.thread) || '.'
    from watched w
    where reason = 'exit'

    union all
    select 7, snapshot, 'timeout', thread,
           'The time limit passed with '
           || iif(count(*) = 1, 'the program', count(*) || ' ranks') || ' still running; '
           || coalesce('rank ' || min(rank), 'its first thread') || ' was'
           || coalesce(nullif((select words from place p where p.thread = w.thread), ''),
                       ' in unknown code') || '.'
    from watched w
    where reason = 'timeout'
    group by iif(rank is null, snapshot, -1)

    union all
    select 3, snapshot, 'deadlock', first,
           iif(count(*) = 1, 'A thread waits for itself:',
               count(*) || ' threads wait for each other:')
           || group_concat(sentence, '') filter (where step < 10)
           || iif(count(*) > 10, char(10) || '  and so on', '')
    from (select snapshot, first, step,
                 char(10) || '  thread ' || thread
                 || (select words from place p where p.thread = e.thread and step < 10) || char(10)
                 || '    waits ' || words
                 || iif(kind in ('barrier', 'join', 'taskwait', 'taskgroup'),
                        ', held up by thread ', ', held by thread ')
                 || owner || iif(evidence = 'inferred', ' (inferred)', '') as sentence
          from cycle join edge e using (thread)
          order by first, step)
    group by first

    union all
    select 4, snapshot, 'fork-after-openmp', leader,
           'The team of ' || team_size
           || (select words from region_place p where p.region = r.region) || ' waits for '
           || lost_threads || ' thread' || iif(lost_threads = 1, ' that does', 's that do')
           || ' not exist.' || char(10)
           || 'The process was forked after libgomp had started them, and a fork copies only one '
           || 'thread.' || char(10)
           || 'Fork before the first parallel region, or start the child with exec or spawn.'
    from regions r
    where lost_threads

    union all
    select 5, snapshot, 'barrier-mismatch', first_inside,
           'The team of ' || team_size
           || (select words from region_place p where p.region = b.region)
           || ' is split between two barriers:' || char(10) || '  ' || inside
           || iif(inside = 1, ' thread waits', ' threads wait')
           || coalesce((select words from place p where p.thread = first_inside), '') || char(10)
           || '  ' || at_end || iif(at_end = 1, ' has', ' have')
           || ' reached the end of the region without passing that barrier'
    from team b
    where at_end and inside

    union all
    select 6, stuck.snapshot, 'straggler', late.thread,
           iif(arrived, arrived, held) || ' of ' || team_size || ' threads '
           || iif(iif(arrived, arrived, held) = 1, 'waits ', 'wait ')
           || (select words from waiting w where w.thread = first_waiter)
           || coalesce((select ' (' || file || ':' || line || ')'
                        from waits w where w.thread = first_waiter), '')
           || ',' || char(10) || 'held up by thread ' || late.thread
           || (select words from place p where p.thread = late.thread) || ', which '
           || coalesce((select 'waits ' || words from waiting w where w.thread = late.thread),
                       'is running') || '.'
    from late join stuck using (region)
    where late.thread not in (select thread from edge)
      and late.thread not in (select thread from ended where not from_outside)
      and late.thread not in (select thread from waiting where kind = 'barrier' and region)

    union all
    select 7, snapshot, 'two-runtimes', null,
           count(*) || ' OpenMP runtimes are loaded: ' || group_concat(module, ', ') || '.'
           || char(10) || 'Each has its own threads, locks and settings. Link everything with one.'
    from omp_runtimes
    group by snapshot
    having count(*) > 1

    union all
    select * from job_findings)

select snapshot, kind, thread, message
from finding
order by severity, snapshot, thread
