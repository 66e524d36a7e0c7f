-- Each value once, however many ranks have it.
select name, value,
       iif(count(*) < (select count(distinct snapshot) from environment), ranges(snapshot), null)
           as only_in_snapshots
from environment
group by name, value
order by count(*) over (partition by name) > 1, name, min(snapshot);
