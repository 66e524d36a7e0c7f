-- The variables of each frame, or of one thread or lane.
-- On a GPU, the lane is the first active one unless :lane gives another.
select thread, depth, function, name, coalesce(value, '<' || status || '>') as value
from threads
     cross join frames using (thread)
     cross join variables using (thread, lane, depth)
where (:thread is null or thread = :thread) and lane = coalesce(:lane, first_lane);
