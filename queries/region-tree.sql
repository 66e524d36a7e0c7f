-- The OpenMP regions as they nest, with their threads.
with recursive tree (region, depth) as (
    select region, 0 from regions where parent is null
    union all
    select regions.region, depth + 1 from tree cross join regions on parent = tree.region
    order by 2 desc, 1
    limit -1) -- without a limit, SQLite drops the order that makes this depth first
select region,
       printf('%*s', 2 * depth, '')
           || iif(parent is null, 'initial', 'parallel' || coalesce(' in ' || function, ''))
           as tree,
       level, team_size,
       (select group_concat(thread, ' ') from tasks t
        where t.region = regions.region and kind = 'implicit') as threads,
       file, line
from tree cross join regions using (region);
