-- What could not be captured or read, and what to do.
select kind, count(*) as count, min(thread) as first_thread, message, advice
from problems
group by kind, message, advice
order by min(rowid);
