-- The variables that differ across ranks, or one by name.
-- It looks at the program's globals, and the innermost call of each function on a rank's stack.
with latest as materialized (
    select snapshot, r.rank, thread, executable, max(coalesce(taken_at, ''))
    from ranks r cross join snapshots using (snapshot)
    group by r.rank),
call as materialized (
    select rank, thread, function, min(depth) as depth
    from latest cross join frames using (thread)
    where layer = 'program'
    group by thread, function),
seen as materialized (
    select rank, function, name, type, value, status
    from call cross join variables using (thread, depth)
    where not shadowed and name = coalesce(:name, name)
    union all
    select rank, null, name, type, value, status
    from latest l cross join globals g using (snapshot)
    where :name is null and module = executable and coalesce(g.thread = l.thread, 1)
    union all
    select rank, null, name, type, value, status
    from latest l cross join globals g using (snapshot)
    where :name is not null and name = :name and coalesce(g.thread = l.thread, 1)),
grouped as (
    select name, function, value, status, count(*) as count, ranges(rank) as ranks, min(rank) as first,
           count(value) over (partition by name, function) as variants
    from seen
    -- Each process has addresses of its own, so pointers always differ.
    where :name is not null
       or (type not glob '*[*&]*' and coalesce(value, '') not glob '*0x[0-9a-f]*')
    group by name, function, value, status)
select name, function, value, status, count, ranks
from grouped
where :name is not null or variants > 1
order by variants, name, function, count, first;
