-- The shape of the tree of OpenMP's regions and tasks; see tree.c. A region's node is its id negated.
create table report.nodes (node integer primary key, parent, snapshot, count, what, function, file,
                           line, state, team_size, threads, omp_state, mark, position);

with task as materialized (
    select task, region, parent, kind, state, t.thread, thread_num, function, file, line
    from tasks t
    where runtime = 'openmp'),
-- A process outside any parallel region has only its initial task, which says nothing.
shown as materialized (
    select * from regions
    where level > 0 or region in (select parent from regions)
       or region in (select region from task where kind = 'explicit')),
placed as (
    select t.*,
           (select omp_state from omp_threads o where o.thread = t.thread and o.task = t.task)
               as omp_state,
           (select kind from report.suspects s where s.thread = t.thread and state = 'running')
               as mark,
           iif(kind = 'explicit' and parent in (select task from task), parent,
               iif(region in (select region from shown), -region, null)) as above
    from task t
    where kind = 'explicit' or region in (select region from shown))
insert or ignore into report.nodes
select -region,
       coalesce((select task from tasks t
                 where t.region = r.parent and kind = 'implicit' and t.thread = leader), -parent),
       iif(parent is null, snapshot, null), null,
       iif(level, 'parallel region', 'initial region'), function, file, line, null,
       iif(level, team_size, null), null, null, null, 0
from shown r
union all
select min(task), above, null, nullif(count(*), 1),
       iif(kind = 'explicit', 'task' || iif(count(*) = 1, ' ' || task, ''),
           'implicit task' || iif(count(*) = 1, '', 's')
           || coalesce(' ' || ranges(thread_num), '')),
       function, file, line, state, null,
       iif(count(distinct thread) > 1, 'threads ', 'thread ') || ranges(thread),
       omp_state, mark, min(thread_num)
from placed
group by iif(task in (select parent from task where kind = 'explicit' and parent is not null)
             or (kind = 'implicit' and (region, thread) in (select parent, leader from regions
                                                            where parent and leader)), task, 0),
         above, kind, state, function, file, line, omp_state, mark;

select node, parent, coalesce(count, 1), 0, mark
from report.nodes
order by position, abs(node);
