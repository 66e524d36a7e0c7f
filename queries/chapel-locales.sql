-- Each Chapel locale's tasks, concurrency and time.
select locale, tasks, concurrency, user_seconds, system_seconds,
       round(user_seconds + system_seconds, 6) as cpu_seconds, clock_seconds, state
from (select snapshot, tasks, concurrency, user_seconds, system_seconds, clock_seconds
      from locales
      where :tag is null and :tag_number is null
      union all
      select snapshot, sum(tasks), max(concurrency), round(sum(user_seconds), 6),
             round(sum(system_seconds), 6), round(sum(clock_seconds), 6)
      from locale_tags
      where coalesce(:tag, :tag_number) is not null
        and (:tag is null or tag = :tag) and (:tag_number is null or tag_number = :tag_number)
      group by snapshot)
     join (select snapshot, run, locale, state from locales) using (snapshot)
order by run, locale;
