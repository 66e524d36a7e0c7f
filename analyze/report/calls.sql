-- The shape of the call tree; see tree.c. call.sql gives a node's text.
create table report.marks (node integer primary key, kind);
insert or ignore into report.marks
select node, s.kind
from report.suspects s cross join stack_members using (thread) cross join stacks using (stack)
where node is not null
  and (s.kind <> 'gpu-fault' or (thread, lane) in (select thread, lane from faults))
order by position;

select node, parent, lanes, drawing is null, kind
from call_tree left join report.marks using (node);
