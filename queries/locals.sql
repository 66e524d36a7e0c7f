-- The variables of every frame, or with --param thread=N, of one thread. On a GPU, those of its first
-- active lane, or with --param lane=N, of that lane.
select thread, depth, function, name, coalesce(value, '<' || status || '>') as value
from threads
     cross join frames using (thread)
     cross join variables using (thread, lane, depth)
where (:thread is null or thread = :thread) and lane = coalesce(:lane, first_lane);
