-- The part of `findings` that compares ranks. It reads only `ranks` and `snapshots`, so that a
-- database reduced to those has it too.
with

-- Of a series, the last snapshot. The other columns are that one's.
latest as materialized (
    select job_size, r.rank, max(coalesce(taken_at, '')), snapshot, thread, rank_state,
           count(*) as samples, stopped,
           coalesce(rank_state in ('mpi', 'polling'), 0) as is_waiting,
           iif(rank_state = 'polling', 'a loop that polls MPI', mpi_call) as call,
           function || coalesce(' (' || basename(file) || ':' || line || ')', '') as place
    from ranks r cross join snapshots using (snapshot)
    group by job_size, r.rank),

-- Ranks in one place, and then in one MPI call wherever it was made.
grouped as materialized (
    select 1 as by_place, job_size, min(rank) as first, snapshot, thread, rank_state, is_waiting, call,
           place, count(*) as size, ranges(rank) as list
    from latest
    group by job_size, rank_state, call, place
    union all
    select 0, job_size, min(rank), snapshot, thread, null, 1, call, null, count(*), ranges(rank)
    from latest
    where is_waiting
    group by job_size, call),
class as materialized (
    select *, iif(size = 1, 'rank ', 'ranks ')
              || iif(length(list) > 100, rtrim(substr(list, 1, 100), '0123456789-') || '...', list)
              as who,
           row_number() over (partition by by_place, job_size, is_waiting order by size, first) as rarity
    from grouped),

job as materialized (
    select job_size, count(*) as present, sum(is_waiting) as waiting, min(snapshot) as snapshot,
           iif(max(samples) = 1, null,
               (select ranges(rank)
                from (select r.rank from ranks r cross join snapshots s using (snapshot)
                      where s.job_size is l.job_size
                      group by r.rank
                      having count(distinct coalesce(host, '') || ' ' || pid) > 1))) as mixed,
           other_ranges(ranges(rank) filter (where rank_state is not null), job_size) as unseen,
           count(*) filter (where rank_state is null) as unknown,
           iif(min(stopped), null, ranges(rank) filter (where stopped)) as stopped
    from latest l
    group by job_size),
told as materialized (
    select *,
           (select iif(count(*) = 1, call,
                       'MPI: ' || group_concat(who || ' in ' || call, ', ') filter (where rarity <= 10)
                       || iif(count(*) > 10, ', and so on', ''))
            from (select * from class c where c.job_size is j.job_size and not by_place
                  order by rarity)) as calls,
           coalesce(char(10) || 'There is no readable stack of '
                    || iif(unseen glob '*[,-]*', 'ranks ', 'rank ') || substr(unseen, 1, 100)
                    || iif(length(unseen) > 100, '...', '.'), '') as caveat
    from job j
    where present > 1)

select iif(rank_state = 'failed', 2.5, 6) as severity, c.snapshot,
       iif(rank_state = 'failed', 'failed-rank', 'straggler') as kind, thread,
       who || case when rank_state = 'failed' then iif(size = 1, ' has failed', ' have failed')
                   else iif(size = 1, ' is', ' are') end
       || coalesce(' in ' || place, iif(rank_state = 'failed', '', ' in unnamed code'))
       || coalesce('; ' || case when size + waiting < present
                                then waiting || iif(waiting = 1, ' other', ' others')
                                else 'the other ' || iif(waiting = 1, 'one', waiting) end
                   || iif(waiting = 1, ' waits in ', ' wait in ') || iif(waiting, calls, null), '')
       || iif(rank_state = 'failed', '', caveat) as message
from told t join class c on c.job_size is t.job_size
where mixed is null and by_place and not is_waiting
  and (rank_state = 'failed' or (rank_state is not null and 2 * waiting >= present - unknown
                                 and waiting))

union all
select 5.5, snapshot, 'stopped-rank', null,
       iif(stopped glob '*[,-]*', 'ranks ' || substr(stopped, 1, 100) || ' have', 'rank ' || stopped || ' has')
       || ' been stopped by a signal, while the others run; SIGCONT lets a rank go on'
from job
where mixed is null and stopped is not null

union all
select 6, snapshot, 'all-waiting', null,
       'all ' || waiting || ' ranks' || iif(caveat = '' and not unknown, '', ' that can be seen')
       || ' wait in MPI:'
       || (select group_concat(char(10) || '  ' || who || ' in ' || call
                               || coalesce(', from ' || place, ''), '') filter (where rarity <= 10)
                  || iif(count(*) > 10, char(10) || '  and so on', '')
           from (select * from class c where c.job_size is t.job_size and by_place and is_waiting
                 order by rarity))
       || caveat
from told t
where mixed is null and waiting > 1 and waiting + unknown = present

union all
select 8, snapshot, 'mixed-jobs', null,
       'More than one process is ' || iif(mixed glob '*[,-]*', 'each of ranks ', 'rank ')
       || substr(mixed, 1, 100) || ', so these are several jobs, and their ranks are not compared.'
       || char(10) || 'Give the files of one.'
from job
where mixed is not null
