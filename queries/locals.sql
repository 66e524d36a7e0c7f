-- The variables of every frame, or with --param thread=N, of one thread.
select thread, depth, function, name, coalesce(value, '<' || status || '>') as value
from threads
     cross join frames using (thread)
     cross join variables using (thread, lane, depth)
where :thread is null or thread = :thread;
