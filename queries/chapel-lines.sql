-- Chapel's traffic by source line, the busiest first.
select file, line, sum(gets) as gets, sum(puts) as puts, sum(forks) as forks,
       sum(gets + puts + forks) as transfers, sum(bytes) as bytes,
       max(strided) > 0 as lower_bound, ranges(distinct locale) as locales
from transfer_sites
where (:tag is null or tag = :tag) and (:tag_number is null or tag_number = :tag_number)
group by file, line
order by transfers desc, file, line;
