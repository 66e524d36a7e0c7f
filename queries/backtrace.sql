-- The frames of every thread, or with --param thread=N, of one. On a GPU, those of its first active
-- lane, or with --param lane=N, of that lane.
select thread, tid, depth, frames.pc, function, file, line
from threads t cross join frames using (thread)
where (:thread is null or thread = :thread) and lane = coalesce(:lane, first_lane);
