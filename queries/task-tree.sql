-- The tasks, each under the one that generated it.
with recursive tree (task, depth) as (
    select task, 0 from tasks where parent is null
    union all
    select tasks.task, depth + 1 from tree cross join tasks on parent = tree.task
    order by 2 desc, 1
    limit -1) -- without a limit, SQLite drops the order that makes this depth first
select task,
       printf('%*s', 2 * min(depth, 40), '')
           || iif(kind = 'explicit', 'task', 'implicit' || coalesce(' ' || thread_num, ''))
           || coalesce(' in ' || function, '') as tree,
       state, thread,
       (select group_concat(depends_on, ' ') from task_dependencies d where d.task = tasks.task)
           as depends_on,
       file, line
from tree cross join tasks using (task);
