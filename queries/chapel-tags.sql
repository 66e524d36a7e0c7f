-- Each Chapel tag's tasks and time, over all locales.
select tag_number, iif(tag_number = -1, '(start)', tag) as tag, sum(tasks) as tasks,
       max(concurrency) as concurrency, round(sum(cpu), 6) as cpu_seconds,
       max(clock) as clock_seconds, sum(gets) as gets, sum(puts) as puts, sum(forks) as forks,
       iif(sum(gets + puts + forks), sum(bytes), 0) as bytes, max(strided) > 0 as lower_bound
from (select tag_number, tag, tasks, concurrency, user_seconds + system_seconds as cpu,
             clock_seconds as clock, 0 as gets, 0 as puts, 0 as forks, null as bytes, 0 as strided
      from locale_tags
      union all
      select tag_number, tag, 0, 0, null, null, sum(gets), sum(puts), sum(forks), sum(bytes),
             sum(strided)
      from transfer_sites
      group by tag_number, tag)
group by tag_number, tag
order by tag_number;
