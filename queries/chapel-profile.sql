-- Each Chapel function's tasks, time and transfers.
with totals as (
    select function_number, function, sum(tasks) as tasks, round(sum(seconds), 6) as seconds,
           sum(forks) as on_calls, sum(gets) as gets, sum(puts) as puts
    from (select function_number, function, tasks, seconds, 0 as forks, 0 as gets, 0 as puts
          from task_sites
          where (:tag is null or tag = :tag) and (:tag_number is null or tag_number = :tag_number)
          union all
          select function_number, function, 0, null, sum(forks), sum(gets), sum(puts)
          from transfer_sites
          where (:tag is null or tag = :tag) and (:tag_number is null or tag_number = :tag_number)
          group by function_number, function)
    group by function_number, function)
select function, function_number, file, line, tasks, seconds, on_calls, gets, puts
from totals
     left join (select function_number, function, file, line from task_functions group by 1, 2)
     using (function_number, function)
order by seconds desc, tasks desc, function_number;
