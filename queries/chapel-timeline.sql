-- One Chapel locale's tasks as they began; 0 by default.
with chosen as materialized (
    select snapshot, first_time from locales where locale = coalesce(:locale, 0))
select task, round(began - first_time, 6) as began, seconds, state, remote, function, file, line,
       coalesce(gets, 0) as gets, coalesce(puts, 0) as puts, coalesce(forks, 0) as forks
from chosen cross join tasks using (snapshot) left join task_traffic using (snapshot, task)
where runtime = 'chapel'
  and (:tag is null or tag = :tag) and (:tag_number is null or tag_number = :tag_number)
order by snapshot, coalesce(tasks.began, created), task;
