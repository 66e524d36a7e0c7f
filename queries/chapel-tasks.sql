-- The Chapel tasks that are alive at the log's end.
select snapshot, locale, task, state, function, file, line, tag,
       last_kind, last_peer, last_bytes, last_lower_bound, last_file, last_line
from tasks left join task_traffic using (snapshot, task)
where runtime = 'chapel' and state in ('running', 'queued')
order by snapshot, task;
