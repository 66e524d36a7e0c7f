-- The frames of every thread, or with --param thread=N, of one.
select thread, tid, depth, frames.pc, function, file, line
from threads cross join frames using (thread)
where :thread is null or thread = :thread;
