-- The text of one node of the tree of regions and tasks.
select *, iif(what = 'task', count, null) as times,
       (select group_concat(depends_on, ', ') from task_dependencies
        where count is null and task = node) as depends_on
from report.nodes left join report.processes using (snapshot)
where node = ?;
