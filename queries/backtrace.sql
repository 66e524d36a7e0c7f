-- The frames of each thread, or of one thread or lane.
-- On a GPU, the lane is the first active one unless :lane gives another.
select thread, tid, depth, frames.pc, function, file, line
from threads t cross join frames using (thread)
where (:thread is null or thread = :thread) and lane = coalesce(:lane, first_lane);
